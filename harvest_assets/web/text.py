"""Untrusted text as HTML, and the other helpers of the templates. No text becomes a tag, an image or a link out."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path, PurePath
from urllib.parse import urlencode

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from harvest_assets.curate import impact
from harvest_assets.curate.decisions import mark
from harvest_assets.curate.lesson_commands import commands_in
from harvest_assets.curate.scope import is_unresolved, scope_name
from harvest_assets.curate.search import source_label
from harvest_assets.curate.statements import Statement
from harvest_assets.deliver.agents import AGENT_NAMES
from harvest_assets.models.prices import dollars
from harvest_assets.store.ids import stable_id
from harvest_assets.store.markdown import CODE_SPAN
from harvest_assets.store.phrases import counted, plain, shortened

_FOLDED_LINES = 16
# Only these rules, so that images and HTML stay the text that they are. A link is rendered as text below.
_BLOCKS = ["heading", "list", "blockquote", "fence", "code", "hr", "table"]
_SPANS = ["emphasis", "strikethrough", "backticks", "escape", "newline", "link"]
_MARKDOWN = MarkdownIt("zero", {"breaks": True}).enable(_BLOCKS + _SPANS)


def _block_of_code(_renderer: object, tokens: Sequence[Token], index: int, *_context: object) -> str:
    lines = tokens[index].content.splitlines()
    block = Markup("<pre><code>{}</code></pre>").format(tokens[index].content)
    if len(lines) > _FOLDED_LINES:
        folded = Markup('<details class="log"><summary>{} lines: <code>{}</code></summary>{}</details>')
        block = folded.format(len(lines), shortened(lines[0], 70), block)
    return str(block)


def _cell(_renderer: object, tokens: Sequence[Token], index: int, *_context: object) -> str:
    return f"<{tokens[index].tag}>"  # Without its alignment, an inline style that the page's policy refuses.


def _link_as_text(_renderer: object, tokens: Sequence[Token], index: int, *_context: object) -> str:
    return str(Markup('<abbr title="{}">').format(tokens[index].attrGet("href")))


_MARKDOWN.add_render_rule("fence", _block_of_code)
_MARKDOWN.add_render_rule("code_block", _block_of_code)
_MARKDOWN.add_render_rule("th_open", _cell)
_MARKDOWN.add_render_rule("td_open", _cell)
_MARKDOWN.add_render_rule("link_open", _link_as_text)
_MARKDOWN.add_render_rule("link_close", lambda *_context: "</abbr>")


def markdown(text: str) -> Markup:
    return Markup(_MARKDOWN.render(plain(text)))


def worded(text: str) -> Markup:
    """What stands between backticks is code."""
    pieces = enumerate(CODE_SPAN.split(plain(text)))
    return Markup().join(Markup("<code>{}</code>").format(piece) if odd % 2 else piece for odd, piece in pieces)


def highlighted(snippet: str, marks: Sequence[tuple[int, int]]) -> Markup:
    pieces, done = list[str](), 0
    for start, end in marks:
        pieces += [plain(snippet[done:start]), Markup("<mark>{}</mark>").format(plain(snippet[start:end]))]
        done = end
    return Markup().join([*pieces, plain(snippet[done:])])


def without_controls(value: object) -> object:
    return plain(value) if type(value) is str else value


def link(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given, errors='replace')}" if given else path


def session_link(session_id: str, turn_id: str | None = None) -> str:
    """The id is the agent's, and may hold any character, so it travels in the query."""
    return link("/session", id=session_id, turn=turn_id) + (f"#t{turn_id}" if turn_id else "")


def line_key(line: Statement) -> str:
    """Names a line of an instruction file for as long as it stands there in these words."""
    return stable_id(line.place, line.lines)


def short_path(path: str | Path, folder: str | None = None) -> str:
    path = Path(path)
    if folder and Path(folder) in path.parents:
        return str(path.relative_to(folder))
    return f"~/{path.relative_to(Path.home())}" if Path.home() in path.parents else str(path)


def project_name(project: str | None) -> str:
    return scope_name(project) if project is None or is_unresolved(project) else PurePath(project).name or project


def _local(moment: datetime, pattern: str = "%Y-%m-%d") -> str:
    return moment.astimezone().strftime(pattern)


FILTERS = {
    "agent": lambda name: AGENT_NAMES.get(name, name),
    "counted": counted,
    "dollars": dollars,
    "fingerprint": lambda text: stable_id(plain(text).strip()),
    "highlighted": highlighted,
    "line_key": line_key,
    "local": _local,
    "mark": mark,
    "markdown": markdown,
    "project_name": project_name,
    "short_path": short_path,
    "shortened": shortened,
    "source_label": source_label,
    "worded": worded,
}
GLOBALS = {
    "advice": impact,
    "commands_in": commands_in,
    "is_unresolved": is_unresolved,
    "link": link,
    "session_link": session_link,
}
