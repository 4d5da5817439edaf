"""Whatever a transcript holds, it renders as text."""

from html.parser import HTMLParser

from hypothesis import given, settings
from hypothesis import strategies as st

from harvest_assets.web.text import markdown, worded

PIECES = ["<img src=x>", "![a](http://x/y)", "[a](javascript:x)", '[a](x"onclick="y)', "<http://x>", "[a]: x", "[a]"]
PIECES += [
    "`",
    "```",
    "\n",
    "\n\n",
    "| a |\n|:-:|\n",
    "**",
    "> ",
    "- ",
    "# ",
    "    ",
    "&lt;",
    "\\",
    "\u202e",
    "x\n" * 20,
]
TAGS = "p br hr h1 h2 h3 h4 h5 h6 ul li blockquote pre code em strong abbr table thead tbody tr th td details summary"


class OnlyText(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag in TAGS.split() and dict(attributes).keys() <= {"class", "title"}


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_no_text_becomes_a_link_an_image_or_a_style(text):
    for html in (markdown(text), worded(text)):
        OnlyText().feed(str(html))
        assert "\u202e" not in html
