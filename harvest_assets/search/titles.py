"""Names a session that its agent left without a title, from the first thing in it that says what it is about."""

import re
from collections.abc import Mapping, Sequence

from harvest_assets.search.words import telling_words
from harvest_assets.store.phrases import plain

WIDTH = 80
OPENING_TURNS = 12  # Of each part. Later ones have moved on from what the session was opened for.
_READ_CHARS = 1500
_LEAST_WORDS = 3
_FENCED = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_FOLDERS = re.compile(r"https?://[^\s/]+/(?:[^\s/]+/)*?(?=[^\s/]+/\d+\b|[^\s/]+/?(?:\s|$))|(?<!\S)@?~?/(?:[^\s/]+/)+")
_MARKUP = re.compile(r"\*\*|`|\[(?:Image|Pasted|Harvest's)[^\]]*\]|</?[a-z_-]+>|^[\s#>*❯$-]+", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=\w\w[.?!])\s+|(?<=\.\.)\s+|\n+|(?<=[。？！])")
_LEAD_IN = re.compile(
    r"""^(?:(?:ok(?:ay)?|so|now|hi|hey|hello|yes|yeah|great|perfect|done|please|(?:can|could)\ (?:you|we)|let'?s|let\ me
        |i'll|i'm\ going\ to|(?:i'd\ like|i\ want|we\ need)\ to|and|then)\b[\s,.!:–—-]*)+""",
    re.IGNORECASE | re.VERBOSE,
)
_ANNOUNCEMENT = re.compile(r"[^\n]{0,300}\b(?:[Ll]et me|I'll)\b")
_JSON_OPENING = re.compile(r'\A\s*[{\[].*?: ?"((?:[^"\s]+ ){3}[^"]*).*', re.DOTALL)  # Up to its first sentence.
_COMMIT_SUBJECT = re.compile(r"""\bgit commit\b[^\n]*? -\w*m\s*["'](?:\$\(cat <<-?\s*['"]?\w+['"]?\s+)?([^\n"]+)""")


def commit_subject(command: str) -> str | None:
    found = _COMMIT_SUBJECT.search(command)
    return found[1].rstrip("'") if found else None


def title_from(opening: Mapping[str, Sequence[str]]) -> str | None:
    """`opening` has the first texts of each part, and under `commit` the subjects of the commits."""
    prompts, commits = opening.get("prompt") or opening.get("delegation", ()), opening.get("commit", ())
    answers = [text for text in opening.get("answer", ()) if not _ANNOUNCEMENT.match(text)]
    # A session that opens with "commit" or "14" is best named by what came of it.
    choices = [*prompts[:1], *commits[:1], *prompts[1:3], *answers, *prompts[3:]]
    telling = (line for line in map(_gist, choices) if len(telling_words(line)) >= _LEAST_WORDS)
    return next(telling, None) or _cut(
        max((" ".join(plain(t[:_READ_CHARS]).split()) for t in choices), key=len, default="")
    )


def _gist(text: str) -> str:
    """The text's first sentences, until they say enough."""
    prose = _JSON_OPENING.sub(r"\1", plain(text[:_READ_CHARS]))
    prose = _MARKUP.sub("", _FOLDERS.sub("", _FENCED.sub("", prose)))
    gist = ""
    for sentence in _SENTENCE_END.split(prose):
        gist = _LEAD_IN.sub("", " ".join(f"{gist} {sentence}".split()))
        if len(telling_words(gist)) > _LEAST_WORDS:
            break
    gist = gist.rstrip(" .:,")
    return _cut(gist[:1].upper() + gist[1:] if gist.partition(" ")[0].isalpha() else gist) or ""


def _cut(line: str) -> str | None:
    if len(line) <= WIDTH:
        return line or None
    head = line[: WIDTH - 1]
    return (head.rpartition(" ")[0] if " " in head[WIDTH // 2 :] else head).rstrip(" ,:;-") + "…"
