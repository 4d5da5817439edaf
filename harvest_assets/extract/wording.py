"""Words a clause as a lesson that is complete, and rates how well that wording would stand for its group."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from harvest_assets.extract.clauses import ORDER, ROUTINE_WORDS, clause_spans, is_in_latin_script, terms_of
from harvest_assets.extract.ranker import cues
from harvest_assets.extract.ranker.sentences import typed_sentences
from harvest_assets.extract.ranker.statement import PLAIN_WORD
from harvest_assets.extract.recurrences import Said

_LONGEST = 240
_LEAST_BANNING = 0.25  # The share of a group that must be negative for a ban to word it.
# An address, a path, a command or a flag: what a lesson is useless without.
_DETAIL = re.compile(
    r"`[^`]+`|\d+(?:\.\d+){3}|(?<![\w/.])(?:[~.]*/)?[\w.-]+(?:/[\w.-]+)+|\b\w+\.[a-z]{2,4}\b|--\w[\w-]*"
)
_COMPLETES = re.compile(
    r"(?:(?:and|but) )?(?:because|since|otherwise|so that|not|never|instead|rather than|don['’]?t|do not|only)\b", re.I
)
_POLITENESS = re.compile(
    r"(?:(?:and|but|then|so|also|ok|okay|yes|yeah|yep|now|just|please|maybe|oh|hmm+|again|actually|next)[,.:!]*\s+"
    r"|no[,.]+\s+|(?:can|could|would) (?:you|we)\s+|let['’]?s\s+|i (?:want|need) you to\s+|we need to\s+)+",
    re.IGNORECASE,
)
_ASKS = re.compile(r"\b(?:can|could|would) (?:you|we)\b", re.IGNORECASE)
_OPEN_QUESTION = cues.any_of(r"(?:or|why|how) (?:do|are|is|did|can|should) (?:we|you|it)")
_TAIL = re.compile(r"(?:[\s,;:.?!]+(?:please|and|as well|too|then|now|for me|right))*[\s,;:.?!]*\Z", re.IGNORECASE)
_THIS_CASE = cues.any_of(r"this|these|those|that|it|them|above|now|here|again|i|i'd|i'm|my|me|#?\d+", r"https?://\S+")


class Wording(NamedTuple):
    text: str
    quote: str  # A substring of the prompt, which holds the clause.
    fitness: float


def word_group(
    clauses: Sequence[Said], fits: Sequence[float], group: Sequence[Said], prompts: Mapping[str, str]
) -> list[Wording]:
    """A wording for each of `clauses`. `fits` say how near each is to the heart of `group`, which holds them."""
    sessions = {(said.session_id, detail) for said in group for detail in _DETAIL.findall(prompts[said.turn_id][:4000])}
    shared = {detail for detail, count in Counter(detail for _, detail in sessions).items() if count > 1}
    terms = Counter(term for _, term in {(said.session_id, term) for said in group for term in said.terms.split()})
    count = len({said.session_id for said in group})
    typical = {term: times / count for term, times in terms.items() if times > max(1, count / 5)}
    banning = sum(bool(cues.NEGATION.search(said.text)) for said in group) / len(group)
    starts = defaultdict(set)
    for said in group:
        starts[said.turn_id].add(said.start)
    wordings = []
    for said, fit in zip(clauses, fits, strict=True):
        quote = _completed(prompts[said.turn_id], said, starts[said.turn_id], shared)
        text = _as_instruction(quote)
        # "Don't run the tests" must not speak for ten sessions that ask for them.
        is_exception = banning < _LEAST_BANNING and bool(cues.PROHIBITION.search(text))
        fitness = (fit + _fitness(text, said, shared, typical)) * (0.4 if is_exception else 1)
        wordings.append(Wording(text, quote, round(fitness, 4)))
    return wordings


def _completed(prompt: str, said: Said, own: set[int], shared: set[str]) -> str:
    """The clause, with the neighbours on its line that are of its group, hold its detail or give its reason."""
    line_start = prompt.rfind("\n", 0, said.start) + 1
    line = prompt[line_start : said.start + len(said.text) + _LONGEST * 2].partition("\n")[0]
    spans = [
        (line_start + sentence.start + start, line_start + sentence.start + end)
        for sentence in typed_sentences(line)
        for start, end in clause_spans(sentence.text)
    ]
    start, end = said.start, said.start + len(said.text)

    def belongs(first: int, last: int) -> bool:
        adds_detail = (set(_DETAIL.findall(prompt[first:last])) & shared) - set(_DETAIL.findall(prompt[start:end]))
        return first in own or bool(adds_detail)

    for first, last in (span for span in spans if span[0] >= said.start + len(said.text)):
        if last - start > _LONGEST or not (belongs(first, last) or _COMPLETES.match(prompt, first)):
            break
        end = last
    for first, last in reversed([span for span in spans if span[1] <= said.start]):
        # "Not on main" needs what it follows.
        hangs = _COMPLETES.match(prompt, start) and not cues.PROHIBITION.match(prompt[start:end])
        if end - first > _LONGEST or not (
            belongs(first, last) or (hangs and not cues.STANDING.match(prompt[start:end]))
        ):
            break
        start = first
    return prompt[start:end].strip()


def _as_instruction(quote: str) -> str:
    """ "And can you open a draft PR please?" gives "Open a draft PR." """
    text = " ".join(quote.split())
    if not is_in_latin_script(text):
        return text
    opening = ""
    for lead_in in (cues.PREAMBLE, _POLITENESS):
        if found := lead_in.match(text):
            opening, text = opening + found[0], text[found.end() :]
    stop = "?" if cues.QUESTION.search(text) and not _ASKS.search(opening) else "."
    text = _TAIL.sub("", text) or text
    return (text[:1].upper() + text[1:] if PLAIN_WORD.match(text) else text) + stop


def _fitness(text: str, said: Said, shared: set[str], typical: Mapping[str, float]) -> float:
    words, details, terms = len(text.split()), set(_DETAIL.findall(text)), terms_of(text)
    subject = [term for term in terms if "+" not in term]
    return (
        0.20 * bool(ORDER.match(text))
        + 0.25 * sum(typical.get(term, 0) for term in terms) / max(sum(sorted(typical.values())[-5:]), 1)
        + 0.15 * bool(details & shared)
        + 0.15 * said.score
        + 0.10 * bool(cues.STANDING.search(text) or cues.PROHIBITION.search(text) or cues.OBLIGATION.search(text))
        - 0.25 * bool(text.endswith("?") or _OPEN_QUESTION.search(text))
        - 0.15 * bool(cues.POINTS_BACK.search(text) or (_COMPLETES.match(text) and not cues.PROHIBITION.match(text)))
        - 0.15 * (len(set(subject) - ROUTINE_WORDS) < 2)
        - 0.07 * min(len(_THIS_CASE.findall(_DETAIL.sub("", text))), 3)
        - 0.06 * min(len(details - shared), 2)
        - 0.035 * min(max(sum(term not in typical for term in set(subject) - ROUTINE_WORDS) - 1, 0), 6)
        - 0.06 * max(5 - words, 0) * is_in_latin_script(text)
    )
