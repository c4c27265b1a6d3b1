"""Grafana gives "No data" the colour of the lowest threshold, which is green unless one says otherwise."""

from grafana_foundation_sdk.builders.dashboard import ThresholdsConfig
from grafana_foundation_sdk.models.dashboard import Threshold, ThresholdsMode, ValueMap, ValueMappingResult

GOOD, DOUBTFUL, BAD, PLAIN, NO_DATA = "green", "orange", "red", "text", "purple"


def steps(colors_from: dict[float, str], *, absent: str = NO_DATA) -> ThresholdsConfig:
    above = [Threshold(value, color) for value, color in colors_from.items()]
    return ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps([Threshold(None, absent), *above])


def named(states: dict[int, tuple[str, str]]) -> ValueMap:
    """`states` gives each value a text and a colour."""
    return ValueMap({str(value): ValueMappingResult(text, color) for value, (text, color) in states.items()})


# A count of 0 is not green: it leaves out the nodes that cannot be seen.
FAULTS = {0.0: PLAIN, 1.0: BAD}
DOUBTS = {0.0: PLAIN, 1.0: DOUBTFUL}
UP_OR_DOWN = {1: ("Up", GOOD), 0: ("Down", BAD)}
PROBE_STATES = {0: ("Failed", BAD), -1: ("Unknown", DOUBTFUL)}
OF_LEGENDS = {
    "success|succeeded|true": GOOD,
    "unknown|stale|absent": DOUBTFUL,
    "failure|failed|false|error|timeout": BAD,
}
