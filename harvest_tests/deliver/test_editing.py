"""Every insertion into a user's file has an exact inverse."""

import json
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harvest_assets.deliver.editing import blocks, change, json_text
from harvest_assets.deliver.editing.change import EditError
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.own_output import BEGIN, END

GAPS = st.sampled_from(["", " ", "\n", "\r\n  ", "\n\t", ' /* a "b", } */ ', " // it's, ]\n", "\n\n  // x\n  "])
WORDS = st.text('ab"\\/*,{}é\n', max_size=4)


@st.composite
def json_with_comments(draw, depth=2, brackets=("{}", "[]", "")):
    """Text as people leave it, and the value that it holds."""
    kind = draw(st.sampled_from(brackets)) if depth else ""
    if not kind:
        value = draw(WORDS | st.integers(0, 9) | st.none())
        return json.dumps(value, ensure_ascii=False), value
    keys = draw(st.lists(WORDS, max_size=3, unique=True))
    inner = [draw(json_with_comments(depth - 1)) for _ in keys]
    labels = [f"{json.dumps(key)}{draw(GAPS)}:" if kind == "{}" else "" for key in keys]
    items = [draw(GAPS) + label + text + draw(GAPS) for label, (text, _) in zip(labels, inner, strict=True)]
    comma = draw(st.sampled_from(["", ","])) if keys else ""
    values = [value for _, value in inner]
    text = kind[0] + ",".join(items) + comma + draw(GAPS) + kind[1]
    return text, dict(zip(keys, values, strict=True)) if kind == "{}" else values


@settings(max_examples=150)
@given(json_with_comments(brackets=("{}", "[]")))
def test_an_inserted_json_value_is_there_and_leaves_without_trace(document):
    text, value = document
    key, new = "harvest" if isinstance(value, dict) else None, {"args": ["a", "b"]}
    edited = json_text.insert(text, [], key, new)
    assert json_text.parse(edited) == (value | {key: new} if key else [*value, new])
    assert json_text.remove(edited, [key or len(value)]) == text


@settings(max_examples=150)
@given(json_with_comments(brackets=("{}",)))
def test_removing_any_json_member_keeps_the_others(document):
    text, value = document
    assert json_text.parse(text) == value
    for key in value:
        assert json_text.parse(json_text.remove(text, [key])) == {k: v for k, v in value.items() if k != key}


@pytest.mark.parametrize("text", ['{"a": }', "{,}", '{"a": 1} x', '{"a": "b', "{} /* open", "[" * 100_000])
def test_broken_json_is_refused(text):
    with pytest.raises(EditError, match=r"not valid JSON|nested too deeply"):
        json_text.parse(text)


LINES = ["", "# Title", "- item  ", "```\ncode\n```", f"~~~\n{BEGIN}\n~~~", f"See `{END}`."]


@given(st.lists(st.sampled_from(LINES), max_size=5), st.sampled_from(["\n", "\r\n"]))
def test_a_block_is_replaced_in_place_and_leaves_without_trace(lines, newline):
    text = "\n".join(lines).replace("\n", newline)
    edited = blocks.with_block(text, "one\ntwo")
    assert blocks.with_block(edited, "three") == blocks.with_block(text, "three")
    assert blocks.without_block(edited) == text
    assert "\r\n" not in text or "\n" not in edited.replace("\r\n", "")


@pytest.mark.parametrize(
    "text",
    [
        f"{BEGIN}\nmine",
        f"mine\n{END}",
        f"{END}\nmine\n{BEGIN}",
        f"{BEGIN}\n{END}\nmine\n{BEGIN}\n{END}",
        f"{BEGIN}\nmine\n<!-- harvest:en -->",
        f"<<<<<<< ours\n{BEGIN}\n=======\n>>>>>>> theirs\n{END}",
        "```\nnever closed",
    ],
)
def test_damaged_markers_are_refused(text):
    with pytest.raises(EditError):
        blocks.with_block(text, "new")


def test_a_toml_table_goes_with_its_subtables_and_the_comments_after_it_stay():
    text = blocks.add_table('model = "x"  # mine\n', "mcp_servers", "harvest", {"command": 'C:\\a "b"'})
    assert tomllib.loads(text)["mcp_servers"]["harvest"] == {"command": 'C:\\a "b"'}
    later = '\n# About the next one\n[mcp_servers.harvester]\nargs = ["a"]\n'
    text += f'\n[mcp_servers."harvest".tools.why]\napproval_mode = "approve"\n{later}'
    assert blocks.remove_table(text, "mcp_servers", "harvest") == f'model = "x"  # mine\n{later}'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_keeps_its_encoding(tmp_path, encoding):
    (path := tmp_path / "AGENTS.md").write_bytes("Café\r\n".encode(encoding))
    change.apply([change.plan(path, lambda text: text + "more")])
    assert path.read_bytes() == "Café\r\nmore".encode(encoding)


def test_nothing_is_written_when_one_file_changed_since_the_plan(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    changes = [change.plan(path, lambda text: "ours") for path in (first, second)]
    second.write_text("theirs")
    with pytest.raises(HarvestError, match="second changed a moment ago"):
        change.apply(changes)
    assert (first.exists(), second.read_text()) == (False, "theirs")
