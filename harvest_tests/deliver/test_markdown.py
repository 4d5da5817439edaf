from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from harvest_assets.store import markdown

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"\\`*_[]()<>!#|~&;:=+-.1a \n", "```", "&amp;", "<b>", "![x](http://x.test)", "1. ", "---", "snake_case"]
hostile = st.lists(st.sampled_from(PIECES), max_size=12).map("".join).filter(str.strip)


@given(hostile)
@example("1) a")
def test_inline_text_renders_as_itself(text):
    tokens = PARSER.parse(markdown.inline(text))
    assert [token.type for token in tokens] == ["paragraph_open", "inline", "paragraph_close"]
    assert [(child.type, child.content) for child in tokens[1].children] == [("text", " ".join(text.split()))]


@given(hostile)
def test_a_code_span_holds_all_of_its_text(text):
    children = PARSER.parse(markdown.code(text))[1].children
    assert [(child.type, child.content) for child in children] == [("code_inline", " ".join(text.split()))]


@given(hostile)
def test_no_line_closes_a_block(text):
    tokens = PARSER.parse(markdown.block(text))
    assert [(token.type, token.content) for token in tokens] == [("fence", text.strip("\n") + "\n")]


def test_plain_words_stay_readable_and_controls_go():
    assert markdown.inline("Use snake_case, 2.5 > 2 (always).") == "Use snake_case, 2.5 > 2 (always)."
    assert markdown.inline("\x1b]0;x\u202e see http://x.test") == "\ufffd\\]0;x\ufffd see http\\://x.test"


@given(hostile)
def test_prose_renders_as_text_and_code_spans_only(text):
    tokens = PARSER.parse(markdown.prose(text))
    assert [token.type for token in tokens] == ["paragraph_open", "inline", "paragraph_close"]
    assert {child.type for child in tokens[1].children} <= {"text", "code_inline"}
    shown = "".join(child.content for child in tokens[1].children)
    assert shown.replace("`", "").replace(" ", "") == "".join(text.replace("`", "").split())
