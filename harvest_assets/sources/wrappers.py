"""Takes off what an editor, an app or a hook put around the words that a person typed."""

import re

from harvest_assets.sources.jsonl import json_value
from harvest_assets.sources.values import inside_tag, mapping_of, string_of

# People type tags too (`<task>`, `<my-button>`), so an app's is known by its name or by a telling word in it.
_APPS_TAG = re.compile(
    r"""(?: system | ide | external | codex | cursor | conductor | attached | uploaded ) [-_] [\w-]+
      | [\w-]+ [-_] (?: context | instructions? | reminders? | hook | metadata | memory | skills?
                      | selection | preferences | profile )
      | timestamp | current_datetime | reminder | environment_details | additional_data | user_info | git_status
      | open_and_recently_viewed_files | image_files | dynamic_tools | recommended_plugins | local-command-caveat
      | launch-selected-element""",
    re.VERBOSE | re.IGNORECASE,
)
_OPENING = re.compile(r"\s*<([A-Za-z][\w-]{0,60})(?:\s[^<>]{0,1000}?)?(/?)>")
_CLOSING = re.compile(r"</([A-Za-z][\w-]{0,60})>\Z")
_LONGEST_CLOSING = 64
_PASTE_TAG = re.compile(r"\n?<(/?)pasted_content(?: [^<>\n]{0,100})?>\n?")
# Apps that drive an agent add these sentences to the end of each prompt.
_APPENDED = ("\n\nBased on this message, call functions.happy__change_title",)

# Codex's editors put sections of context first, and the typed words under a last heading.
_REQUEST = re.compile(r"^#{1,2} My request(?: for Codex)?:", re.MULTILINE)
_SECTIONS = (
    "# Files mentioned by the user:", "# Files pasted by the user:", "# Applications mentioned by the user:",
    "# Context from my IDE setup:", "# Diff comments:", "# Browser comments:", "# Response annotations:",
    "# Failing PR checks:", "# Pull request merge conflict:", "# MCP app context:", "# Chrome tabs:",
    "The attached pasted text file(s) contain the user's request.",
)  # fmt: skip
# After these sections, the request is a button's too.
_BUTTONS = ("## Code review guidelines:", "## Pull request fix:", "## Pull request merge task:", "## Auto resolve")
_COMMENT = re.compile(r"^Comment:\n((?:(?!#{1,2} ).*\n?)*+)", re.MULTILINE)
_REVIEWERS_COMMENT = re.compile(r"\[P\d\]")  # The model's review findings are attached in the same form.


def typed_part(prompt: str) -> str:
    """The prompt without its wrappers. Empty if it has nothing else."""
    text = without_apps_tags(prompt)
    if text.startswith(_SECTIONS) or (text.startswith("#") and _REQUEST.search(text)):
        text = "" if text.startswith(_BUTTONS) else _from_sections(text)
    for sentence in _APPENDED:
        text = text.partition(sentence)[0]
    # A paste stays in the turn, between plain tags on lines of their own, which tells it from the typing around it.
    return _PASTE_TAG.sub(r"\n<\1pasted_content>\n", text).strip()


def without_apps_tags(text: str) -> str:
    """Drops the tagged blocks that open or end the text. A tag within a sentence, or never closed, was typed."""
    start, end = 0, len(text.rstrip())
    while (tag := _OPENING.match(text, start)) and _APPS_TAG.fullmatch(tag[1]):
        closing = "" if tag[2] else f"</{tag[1]}>"
        if (closed := text.find(closing, tag.end())) < 0:
            break
        start = closed + len(closing)
    while (tag := _CLOSING.search(text, max(start, end - _LONGEST_CLOSING), end)) and _APPS_TAG.fullmatch(tag[1]):
        if (end_of_words := text.rfind(f"\n<{tag[1]}", start, end)) < 0:
            break
        end = end_of_words
        while end > start and text[end - 1].isspace():
            end -= 1
    return text[start:end].strip()


def _from_sections(text: str) -> str:
    """The comments that the person left on a diff, a page or a reply, and then the request."""
    *sections, request = _REQUEST.split(text) if _REQUEST.search(text) else (text, "")
    context = "".join(sections)
    has_comments = "# Diff comments:" in context or "# Browser comments:" in context
    comments = [found.strip() for found in _COMMENT.findall(context)] if has_comments else []
    annotations = json_value(inside_tag(context, "response-annotations"))
    notes = [mapping_of(each).get("annotation") for each in annotations] if isinstance(annotations, list) else []
    typed = [*(each for each in comments if not _REVIEWERS_COMMENT.match(each)), *notes, request.strip()]
    return "\n\n".join(filter(None, map(string_of, typed)))
