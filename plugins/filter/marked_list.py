"""Keeps our items in a list of somebody else's YAML file, and leaves the rest of it alone."""

import re
import textwrap
from collections.abc import Callable, Mapping, Sequence

import yaml

DOCUMENTATION = """
name: marked_list
short_description: Put items between markers at the head of lists in a YAML text
description:
  - Comments, order and layout are kept, which a round trip through from_yaml would lose.
  - It is for the roles of this collection, and may change with them.
positional: lists
options:
  _input: {description: The YAML text., type: str, required: true}
  lists:
    description: Items as YAML, by the dotted path of their list. Empty ones take the items and the markers away.
    type: dict
    required: true
"""


def marked_list(text: str, lists: Mapping[str, str]) -> str:
    for path, items in lists.items():
        text = _with_items(text, path, items.strip())
    return text


def _with_items(text: str, path: str, items: str) -> str:
    begin, end = f"# BEGIN nodevitals {path}: managed by Ansible", f"# END nodevitals {path}"

    def block(indent: str) -> str:
        return textwrap.indent(f"{begin}\n{items}\n{end}\n", indent) if items else ""

    marked = re.search(rf"^( *){re.escape(begin)}\r?\n.*?^ *{re.escape(end)}\r?$\n?", text, re.MULTILINE | re.DOTALL)
    if marked:
        return text[: marked.start()] + block(marked[1]) + text[marked.end() :]
    if begin in text or end in text:
        raise ValueError(f"one of the two nodevitals markers in {path} is missing: remove what is left of them")
    if not items:
        return text
    lines = (text if text.endswith("\n") else text + "\n").splitlines(keepends=True)
    at, missing_key, indent = _place(lines, path.split("."))
    return "".join([*lines[:at], missing_key, block(" " * indent), *lines[at:]])


def _place(lines: Sequence[str], keys: Sequence[str]) -> tuple[int, str, int]:
    """The line before which the items go, the key to write first if it is missing, and their indentation."""
    node, key = _compose("".join(lines)), None
    if node is None and len(keys) == 1:
        return len(lines), f"{keys[0]}:\n", 2
    for depth, name in enumerate(keys):
        if not isinstance(node, yaml.MappingNode) or node.flow_style:
            raise ValueError(f"{'.'.join(keys[:depth]) or 'the file'} must be a mapping with a key a line")
        first = node.value[0][0].start_mark
        key, node = next(((key, value) for key, value in node.value if key.value == name), (None, None))
        if key is None and depth == len(keys) - 1:
            # Outside the markers, so that items which somebody adds after ours keep their key.
            return first.line if depth else len(lines), f"{' ' * first.column}{name}:\n", first.column + 2
    assert key
    below = key.start_mark.line + 1
    if isinstance(node, yaml.ScalarNode) and not node.value and not node.style:
        return below, "", key.start_mark.column + 2
    is_alias = node is not None and node.start_mark.line < key.start_mark.line
    if not isinstance(node, yaml.SequenceNode) or node.flow_style or is_alias:
        raise ValueError(f"{'.'.join(keys)} must be a list with a dash for each item, or have no value")
    return below, "", next(line.index("-") for line in lines[below:] if line.lstrip().startswith("-"))


def _compose(text: str) -> yaml.Node | None:
    try:
        node: yaml.Node | None = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        # Its own message quotes the file, which may hold secrets.
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        problem = f"the file is not YAML at line {line}: {error.problem}"
    else:
        return node
    raise ValueError(problem)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., str]]:
        return {"marked_list": marked_list}
