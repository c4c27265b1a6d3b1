import pytest
import yaml

from plugins.filter.marked_list import marked_list

OURS = "- ours:\n    a: 1\n"
ITEM = {"ours": {"a": 1}}


@pytest.mark.parametrize(
    "text",
    [
        "a:\n  b:\n  - theirs\n",
        "a:\n    b:   # why\n\n        # - not this\n        -   theirs\nc: 1\n",
        "---\na:\n  'b': &anchor\n    - theirs\n",
        "\ufeffa:\r\n  b:\r\n  - theirs\r\n",
        "b:\n- decoy\na:\n  c:\n    b: [decoy]\n  b:\n  - theirs\n",
    ],
)
def test_our_items_go_first_are_replaced_in_place_and_leave_no_trace(text):
    edited = marked_list(text, {"a.b": OURS})
    assert yaml.safe_load(edited)["a"]["b"] == [ITEM, "theirs"]
    assert marked_list(marked_list(edited, {"a.b": "- other"}), {"a.b": OURS}) == edited
    assert marked_list(edited, {"a.b": ""}) == text


@pytest.mark.parametrize(
    ("text", "path", "expected"),
    [
        ("", "b", {"b": [ITEM]}),
        ("# nothing yet", "b", {"b": [ITEM]}),
        ("a: 1", "b", {"a": 1, "b": [ITEM]}),
        ("b:\n  # - none\na: 1\n", "b", {"a": 1, "b": [ITEM]}),
        ("a:\n   c: 1\nd: 2\n", "a.b", {"a": {"b": [ITEM], "c": 1}, "d": 2}),
    ],
)
def test_a_list_that_is_missing_or_has_no_value_is_begun(text, path, expected):
    assert yaml.safe_load(marked_list(text, {path: OURS})) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a:\n  b: []\n", "a.b must be a list with a dash"),
        ("x: &x\n- 1\na:\n  b: *x\n", "a.b must be a list with a dash"),
        ("a: {b: }\n", "a must be a mapping"),
        ("c: 1\n", "a must be a mapping"),
        ("- 1\n", "the file must be a mapping"),
        ("a:\n  b:\n  # END nodevitals a.b\n", "markers in a.b is missing"),
        ("a: 1\npassword: hunter2: x\n", "not YAML at line 2"),
    ],
)
def test_what_cannot_be_edited_safely_is_refused_without_quoting_it(text, message):
    with pytest.raises(ValueError, match=message) as refusal:
        marked_list(text, {"a.b": OURS})
    assert "hunter2" not in str(refusal.value)
