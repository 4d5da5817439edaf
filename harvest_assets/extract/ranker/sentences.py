"""Splits a prompt into the sentences that the person typed, leaving out what they pasted."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# Nobody types a longer sentence: it is data, or prose without stops that no one would want to review.
LONGEST_SENTENCE = 600
# A Markdown heading with this much text after it opens a pasted plan, template or skill.
SHORTEST_DOCUMENT = 300
# A shorter sentence can match the agent's words by chance.
SHORTEST_QUOTATION = 40
QUOTABLE_CHARS = 4000

LINE = re.compile(r"[^\r\n]+")
FENCE = re.compile(r"```|~~~")
HEADING = re.compile(r"#{1,4} \S")
OPENING_TAG = re.compile(r"<([A-Za-z][\w-]{0,40})(?: [^<>]{0,200})?>")
CLOSING_TAG = re.compile(r"</([A-Za-z][\w-]{0,40})")
LIST_MARK = re.compile(r"\s*(?:(?:[-*•#]|\d{1,2}[.):])\s+)?")
MACHINE_LINE = re.compile(
    r"""[>$❯➜⏺⎿●│|┌└├╭╰✓✔✗✘×⚠{}+] | @@ | // | /\* | --- | === | \[[^\]]{0,40}\d:\d\d
      | \d{4}[-/]\d\d[-/]\d\d | \d\d:\d\d:\d\d | \S{1,200}:\d+[:)] | at\ \S{1,200}\ \( | File\ "
      | (?:\w{0,40}(?:Error|Exception|Warning)|error|warning|fatal|panic|hint|remote|usage|Usage)(?:\[\w+\])?:
      | (?:ERROR|WARN|WARNING|INFO|DEBUG|FAIL|FAILED|PASS|Traceback|npm\ (?:ERR|WARN))\b""",
    re.VERBOSE,
)
INLINE_CODE = re.compile(r"`[^`]{1,200}`")
CODE_MARK = re.compile(r"[{}\[\]=;|\\<>_$]")
SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\beg)(?<!\bvs)(?<!\betc)(?<!\.\.)[.!?](?=\s)|[。！？]")
LETTER = re.compile(r"[^\W\d_]")


class Sentence(NamedTuple):
    start: int
    text: str  # A substring of the prompt, from `start`.

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def typed_sentences(prompt: str, agent_message: str = "") -> list[Sentence]:
    """A sentence that repeats the end of `agent_message` was quoted from it."""
    quotable = agent_message[-QUOTABLE_CHARS:]
    return [
        sentence
        for line in _typed_lines(prompt)
        for sentence in _split(line)
        if len(sentence.text) <= LONGEST_SENTENCE
        and LETTER.search(sentence.text)
        and not (len(sentence.text) >= SHORTEST_QUOTATION and sentence.text in quotable)
    ]


def _typed_lines(prompt: str) -> Iterator[Sentence]:
    last_closed = {tag[1]: tag.start() for tag in CLOSING_TAG.finditer(prompt)}
    closer = ""
    for line in LINE.finditer(prompt):
        text = line[0].strip()
        if closer:
            closer = "" if closer in text else closer
        elif fence := FENCE.match(text):
            closer = fence[0] if text.count(fence[0]) == 1 else ""
        elif tag := OPENING_TAG.fullmatch(text):
            closer = f"</{tag[1]}" if last_closed.get(tag[1], 0) > line.start() else ""  # `<br>` opens nothing.
        elif HEADING.match(text) and len(prompt) - line.end() > SHORTEST_DOCUMENT:
            yield from _after_document(prompt)
            return
        elif not _is_machine_text(text):
            yield Sentence(line.start(), line[0])


def _after_document(prompt: str) -> Iterator[Sentence]:
    """A pasted document has no closing mark. A short last paragraph of plain prose is taken to be typed after it."""
    body, gap, last = prompt.rstrip().rpartition("\n\n")
    under_heading = HEADING.match(body.rstrip().rpartition("\n")[2])
    is_plain = last[:1].isalpha() and "\n" not in last and "**" not in last and not _is_machine_text(last)
    if gap and is_plain and not under_heading and len(last) <= SHORTEST_DOCUMENT:
        yield Sentence(len(body) + len(gap), last)


def _is_machine_text(line: str) -> bool:
    prose = INLINE_CODE.sub("", line)
    mostly_code = len(CODE_MARK.findall(prose)) > 2 + len(prose) / 20
    table_row = prose.count("\t") > 1
    return mostly_code or table_row or bool(MACHINE_LINE.match(line)) or prose.endswith(("{", ");"))


def _split(line: Sentence) -> Iterator[Sentence]:
    mark = LIST_MARK.match(line.text)
    start = mark.end() if mark else 0
    for end in (*(stop.end() for stop in SENTENCE_END.finditer(line.text, start)), len(line.text)):
        piece = line.text[start:end].lstrip()
        yield Sentence(line.start + end - len(piece), piece.rstrip())
        start = end
