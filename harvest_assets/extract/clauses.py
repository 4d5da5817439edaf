"""Cuts typed sentences into clauses. A lasting preference is mostly an aside: "fix it, and do it on a new branch"."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from Stemmer import Stemmer

from harvest_assets.extract.local import new_prompts
from harvest_assets.extract.protocol import Passage
from harvest_assets.extract.ranker import cues
from harvest_assets.extract.ranker.features import Prompt
from harvest_assets.extract.ranker.scoring import Reading, read_prompt
from harvest_assets.store.ids import stable_id
from harvest_assets.store.tables.findings import CLAUSES

if TYPE_CHECKING:  # These load DuckDB and Polars, which comparing two texts does not need.
    from harvest_assets.extract.passages import ChunkSpan
    from harvest_assets.store.lake_writer import LakeWriter

_BREAK = re.compile(
    r"\.{2,}(?![/.\w])\s*|[,;:]\s+|\s+[-–—]+>?\s+|\s+(?=(?:and|but|then|so|because)\s)|[，、；]", re.IGNORECASE
)
_CODE_SPAN = re.compile(r"`[^`]{1,200}`")
_LINKS = frozenset(("and", "but", "then", "so"))
# Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean, whose words cannot be told by spaces.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"([{_UNSPACED}]+)|(\d+(?:\.\d+){{2,}}|[^\W\d_{_UNSPACED}][^\W{_UNSPACED}]+)")
_UNSPACED_LETTER = re.compile(f"[{_UNSPACED}]")
_URL = re.compile(r"https?://(?:www\.|github\.com\S*)?")
_STEMMER = Stemmer("english")
_GRAMMAR = frozenset(
    """about actually after again all already also am an and any anything are as at be because been before being
    both but by can cant could did didnt do does doesnt doing done dont ensure first for from get go going got
    had has have he here hmm how id if ill im in into is isnt it its ive just let lets like make maybe me more
    most my need next no not now of off oh ok okay on once one only or other our out over please really redacted
    right same see should so some something still such sure than that thats the their them then there theres
    these they thing things think this those to too up us use using very want was way we well were what whats
    when where which while who why will with would yeah yep yes yet you your""".split()  # noqa: SIM905
)
# Asking for these is the work itself. They say little of a subject, and a clause of nothing else is no lesson.
ROUTINE_WORDS = frozenset(
    _STEMMER.stemWords(
        """add address ahead back carry change check code commit continue create everything file find fix give good
    great implement issue know look merge open pr proceed pull push request review run say show start take tell
    thanks try update work""".split()  # noqa: SIM905
    )
)
_UNSPACED_FILLER = re.compile(
    r"提交|推送|继续|谢谢|好的|一下|帮我|可以|这个|那个|我们|代码|请|的|了|吗|并|コミット|プッシュ|お願い|続け"
    r"|[\u3040-\u309f]+|커밋|푸시|계속|해\s?줘|해\s?주세요"
)
_LEAD_IN = r"(?:(?:and|but|then|so|also|ok|okay|yes|yeah|now|just|first|please|maybe|oh|hmm|again)[,.:]? )*"
ORDER = re.compile(
    rf"{_LEAD_IN}(?:(?:can|could|would|shall|should) (?:you|we)|let['’]?s|let us"
    r"|(?:we|you|i)(?: need| should| must| have to| want|['’]d like| prefer)|don['’]?t|never|always|not|no"
    r"|add|ask|avoid|be|check|checkout|commit|connect|create|delete|deploy|do|ensure|fix|follow|get"
    r"|give|go (?:through|with|back)|keep|leave"
    r"|log|look|make|merge|open|prefer|pull|push|put|read|rebase|remember|remove|reply|restart|run|save|send|set|split"
    r"|start|stop|switch|take|test|try|update|use|verify|wait|write)\b",
    re.IGNORECASE,
)
_SURROUNDINGS = re.compile(
    r"\bplease\b|\b(?:there['’]?s|there is|we have) no\b|\d\.\d+\.\d+\.\d|\b(?:runs?|running) on\b", re.I
)
_BAN = re.compile(r"\b(?:don['’]?t|do not|never)\s+(?:ever\s+)?(\w+)", re.IGNORECASE)
_STATEMENT = 0.45  # The form of a clause that gives no order.
_UNREAD = 0.7  # And of one in a script that neither the cues nor the ranker read.
_MOSTLY_PASTED = 0.15
_SENTENCES_TYPED = 8  # A prompt with more was seldom typed whole.


class Clause(NamedTuple):
    number: str  # Its sentence, and its place in that.
    start: int
    text: str
    score: float
    form: float
    terms: str


def noting_clauses(
    passages: Iterable[tuple["ChunkSpan", Passage]], out: "LakeWriter"
) -> Iterator[tuple["ChunkSpan", Passage]]:
    """Passes the passages on, and writes their clauses on the way."""
    for span, passage in passages:
        for turn, prompt, _ in new_prompts(passage):
            for number, *clause in typed_clauses(prompt):
                placed = (span.transcript_id, span.session_id, turn.turn_id, turn.ts)
                out[CLAUSES].add((stable_id(turn.turn_id, number, length=16), *placed, *clause))
        yield span, passage


def typed_clauses(prompt: Prompt) -> Iterator[Clause]:
    for reading in sorted(read_prompt(prompt), key=lambda reading: reading.position):
        sentence = reading.sentences[reading.position]
        for place, (start, end) in enumerate(clause_spans(sentence.text) if not reading.features.report_prose else ()):
            text = sentence.text[start:end]
            terms = terms_of(text)
            if _is_more_than_routine(text, terms) and (form := _form(text, reading)):
                number = f"{reading.position}.{place}"
                yield Clause(number, sentence.start + start, text, reading.score, form, " ".join(terms))


def clause_spans(sentence: str) -> list[tuple[int, int]]:
    """A piece of one word stays with its neighbour, and a code span stays whole."""
    masked = _CODE_SPAN.sub(lambda code: "x" * len(code[0]), sentence)
    bounds = [0, *(at for found in _BREAK.finditer(masked) for at in found.span()), len(sentence)]
    spans: list[tuple[int, int, int]] = []
    for start, end in zip(bounds[::2], bounds[1::2], strict=True):
        if not (piece := masked[start:end].strip()):
            continue
        words = sum(word.lower() not in _LINKS for word in piece.split()) + len(_UNSPACED_LETTER.findall(piece)) // 3
        if spans and min(words, spans[-1][2]) < 2:
            spans[-1] = (spans[-1][0], end, spans[-1][2] + words)
        else:
            spans.append((start, end, words))
    return [(start, end) for start, end, _ in spans]


def terms_of(text: str) -> list[str]:
    """Distinct stems, then pairs of them as `first+second`. A script without spaces gives its pairs of letters."""
    stems = []
    for run, word in _WORD.findall(_URL.sub(" ", text).lower().replace("'", "").replace("’", "")):
        if word and word not in _GRAMMAR:
            stems.append(_STEMMER.stemWord(word))
        for piece in _UNSPACED_FILLER.split(run) if run else ():
            stems += map("".join, pairwise(piece))
    # "Commit" is routine, and "don't commit" is not.
    bans = [f"-{stem}" for verb in _BAN.findall(text) if (stem := _STEMMER.stemWord(verb.lower())) in ROUTINE_WORDS]
    return list(dict.fromkeys([*stems, *bans, *map("+".join, pairwise(stems))]))


def is_in_latin_script(text: str) -> bool:
    """The embedding model reads only such text. To it, any two sentences of another script look alike."""
    if text.isascii():
        return True
    letters = [letter for letter in text if letter.isalpha()]
    # A letter of a script without spaces says about as much as three others.
    other = sum(3 if _UNSPACED_LETTER.match(letter) else 1 for letter in letters if letter > "\u024f")
    return other <= sum(letter <= "\u024f" for letter in letters) / 2


def _is_more_than_routine(text: str, terms: list[str]) -> bool:
    subject = [term for term in terms if "+" not in term and term not in ROUTINE_WORDS]
    return len(subject) >= (1 if is_in_latin_script(text) else 2)


def _form(text: str, reading: Reading) -> float:
    """Zero for what was pasted."""
    count = len(reading.sentences)
    typed = (1 - reading.features.pasted) ** 2 * min(1, _SENTENCES_TYPED / count)
    instructs = bool(ORDER.match(text)) or any(
        cue.search(text) for cue in (_SURROUNDINGS, cues.REPROACH, cues.HOUSE_WAY, cues.STANDING, cues.SURROUNDINGS)
    )
    if instructs and reading.position in (0, count - 1):
        typed = max(typed, 0.5)  # A paste is introduced, or followed, by typing.
    # "Add that to CLAUDE.md" is about whatever was said before it.
    if typed < _MOSTLY_PASTED or text.endswith("\\") or cues.INSTRUCTIONS_FILE.search(text):
        return 0.0
    if not is_in_latin_script(text):
        return round(_UNREAD * typed, 4)
    wording = 1.0 if instructs else _STATEMENT
    return float(round(wording * (0.15 + 0.85 * typed) * (min(reading.score / 0.3, 1) + 0.003) ** 0.15, 4))
