"""Label selectors and node selector terms, with the meaning that Kubernetes gives them."""

import re
from collections.abc import Iterable, Mapping

from msgspec import field

from nodevitals.kube.objects import Record

_SET_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")


class Requirement(Record, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def holds(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        number, bound = _integer(value or ""), _integer(self.values[0])
        if number is None or bound is None:
            return False
        return number > bound if self.operator == "Gt" else number < bound


def _integer(text: str) -> int | None:
    return int(text) if re.fullmatch("[+-]?[0-9]{1,63}", text) and abs(int(text)) < 2**63 else None


def _validate(requirements: Iterable[Requirement], operators: tuple[str, ...]) -> None:
    """For custom resources, which the API server takes as they come."""
    for each in requirements:
        if each.operator not in operators:
            raise ValueError(f"the operator {each.operator!r} on {each.key} is not one of {', '.join(operators)}")
        count = len(each.values)
        if not {"In": count > 0, "NotIn": count > 0, "Gt": count == 1, "Lt": count == 1}.get(each.operator, count == 0):
            raise ValueError(f"the operator {each.operator} on {each.key} cannot have {count} values")


class LabelSelector(Record, frozen=True):
    match_labels: dict[str, str] = field(default_factory=dict)
    match_expressions: tuple[Requirement, ...] = ()

    def __post_init__(self) -> None:
        _validate(self.match_expressions, _SET_OPERATORS)

    @property
    def empty(self) -> bool:
        return not (self.match_labels or self.match_expressions)

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(
            each.holds(labels) for each in self.match_expressions
        )


class NodeSelectorTerm(Record, frozen=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()

    def __post_init__(self) -> None:
        _validate(self.match_expressions, (*_SET_OPERATORS, "Gt", "Lt"))
        _validate(self.match_fields, ("In", "NotIn"))

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        """Unlike a label selector, an empty term matches nothing."""
        return (
            bool(self.match_expressions or self.match_fields)
            and all(each.holds(labels) for each in self.match_expressions)
            and all(each.holds({"metadata.name": name}) for each in self.match_fields)
        )
