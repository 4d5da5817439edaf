"""How well a sentence explains a term to a newcomer, judged by its grammar. The cues are English."""

import re

from harvest_assets.curate.similarity.wording import read_wording
from harvest_assets.extract.ranker.sentences import INLINE_CODE

_LONGEST_NAME = 4  # In words. A longer term is a question or a description, which no answer repeats whole.
_SHARE_OF_WORDS = 0.6
_SENTENCE_BYTES = range(40, 451)  # In bytes, since a sentence in Chinese has few characters.
PLAIN_MENTION = 0.35
EXPLAINING = 0.78  # About a definition. That the term is the subject is not enough: "The endpoint works".

_CHATTER = re.compile(
    r"""(?-i:\bI\b) | \b(?:let\ me|let's|we'll|you're\ right|want\ me|please|can\ you|could\ you|can\ we)\b
      | [?？]\W*$ | \blines?\ \d | \.\w{1,4}:\d | \b(?=[a-f]*\d)[0-9a-f]{7,40}\b(?![`)]) | \[Harvest's
      | \b(?:step|round|phase|option|attempt|item|tweet)\ \#?\d | \d:\d\d\b | (?-i:\b[A-Z]\d\b)
      | ^(?:wait|got\ it|ok|okay|great|perfect|found\ it|at\ this\ point|summary|takeaway|bottom\ line)\b""",
    re.VERBOSE | re.IGNORECASE,
)
_DEBRIS = re.compile(r"[{}|\\→←✅❌]|:=|==|->|=>|\":|\w\(.{0,80}\);")
_CUES = [
    (re.compile(pattern, re.IGNORECASE), weight)
    for pattern, weight in (
        # What a thing is for, and what becomes of it.
        (r"\b(?:stores?|holds?|contains?|keeps?|tracks?|records?|provides?|represents?|consists?|allows?)\b", 0.12),
        (r"\b(?:used (?:to|for|by|as)|so that|in order to|because|responsible for)\b", 0.08),
        (r"\b(?:is|are) (?:\w+ly )?\w{3,}ed\b", 0.08),
        (r"\b(?:when|whenever|after|once|each|every|per|automatically)\b", 0.06),
        # It leans on the sentence before.
        (r"^(?:this|that|these|those|it|they|so|but|and|also|however|then|now|yes|no|both|instead|here)\b", -0.2),
        # It tells of one task, or of what may be.
        (r"\b(?:we|our|us|my|currently|already|just|actually)\b", -0.15),
        (r"\b(?:now|still|again|yet|no longer|so far|the new)\b", -0.25),
        (r"\bthe (?:next|second|third|last|goal|plan|alternative|failure|reviewer)\b", -0.2),
        (r"\b(?:confirms|properly|correctly)\b", -0.2),
        (r", (?:this|that) \w+s (?:the|an?)\b", -0.15),
        (r"^the X is (?!an?\b|the\b|how\b|what\b|where\b)", -0.15),
        (r"(?-i:\bX) #?\d\b(?!\.\d)", -0.15),  # One of several, as in "worker 2".
        # It passes judgement.
        (r"\b(?:good|bad|wrong|best|worse|worst|useful|interesting|consistent|the right|is right|well|hard)\b", -0.15),
        (r"\b(?:is|are) (?:clean|done|green|ready|fine|gone)\b|\b(?:added|updated|confirmed|verified)\b", -0.2),
        (r"(?:^| - )(?:add|verify|check|update|assert|implement|remove|ensure|make|try)s? ", -0.2),
        (r"\w\.(?:go|py|tsx?|jsx?|rs|java|rb|swift|cpp)\b", -0.1),
        (r"\b(?:was|were|did|didn't|had|wasn't|weren't)\b|^\w{3,}ed\b", -0.15),
        (r"\b(?:wrote|ran|took|gave|got|went|came|saw|broke|became)\b|(?:\beach|,) \w{3,}ed (?:an?|the)\b", -0.2),
        (r"\b(?:would|could|might|maybe|probably|likely|perhaps|seems?|if)\b|n't\b", -0.12),
        (r"\b(?:tests?|(?:un)?tested|fix|fixes|bugs?|issues?|problems?|PR|todo|proposed)\b", -0.12),
        # A fragment, or the lead-in to a list.
        (r"(?<![.!。])$", -0.08),
        (r":$", -0.2),
        (r"(?-i:^[a-z]+\W?\ )", -0.15),
        # An item of a list, under a label that is not the term.
        (r"^(?!(?:an? |the )?X ?[-–—:])(?:[^\s,]+ ){0,5}?[^\s,]+(?:: | [-–—] )", -0.15),
        # Too much at once for a newcomer.
        (r"^.{260}", -0.15),
    )
]


class Subject:
    """A term, as it may be written in a sentence."""

    def __init__(self, term: str) -> None:
        words = re.split(r"[\s_-]+", term.strip("`_- "))
        self.is_name = len(words) <= _LONGEST_NAME and not term.endswith("?")
        self._stems = set() if self.is_name else set(read_wording(term).terms)
        self.needles = sorted(self._stems) or [max((*words[:-1], _singular(words[-1])), key=len).lower()]
        """A text that mentions it holds one of these, in lower case."""
        phrase = r"[\s_-]?".join(map(re.escape, (*words[:-1], _singular(words[-1]))))
        name = rf"`?(?<![a-z0-9_]){phrase}(?:y|ies|e|es|s)?(?![a-z0-9_])(?:\(\))?`?"
        aside = r"(?:\ \([^()]{1,60}\))?"
        self._name = re.compile(name, re.IGNORECASE)
        self._labelled = re.compile(
            rf"(?:(?:finds|lists|shows) )?(?P<name>{name})(?::| [-–—]) (?:these|they|this|it) (?P<rest>(?:is|are) .+)",
            re.IGNORECASE,
        )
        # "The worktree is dirty" tells of one instance, and in "the worktree scope" the term is no subject.
        self._as_subject = re.compile(
            rf"""^(?:(?:a|an|each|every)\ )?{name}{aside}\ (?:is|are|can)\b
              | ^(?:(?:a|an|the|each|every)\ )?{name}{aside}(?:\ (?!is\b)\w+s\b | (?<=s)\ (?!are\b)\w)""",
            re.VERBOSE | re.IGNORECASE,
        )
        self._defined = re.compile(
            rf"""^(?:(?:a|an|the)\ )?{name}{aside}(?:\ (?:is|are)\ (?:an?|the|how|what|where)\b
                   |\ are\ \w+[^\Wsu]s\ (?:that|which|\w+ed)\b
                   |\ (?:means|refers?\ to|stands\ for)\b | (?::|\ [-–—])\ (?:an?|the)\b)
              | {name}\ ?[-–—:,]\ (?:these|they|this|it|which)\ (?:is|are)\b
              | \b(?:called|known\ as)\ (?:an?\ |the\ )?{name}""",
            re.VERBOSE | re.IGNORECASE,
        )

    def is_in(self, sentence: str) -> bool:
        if self._stems:
            return len(self._stems.intersection(read_wording(sentence).terms)) >= _SHARE_OF_WORDS * len(self._stems)
        return bool(self._name.search(sentence))

    def trimmed(self, sentence: str) -> str:
        """The list item "Finds gates - These are checks" says that "Gates are checks". Words are only taken out."""
        item = self._labelled.fullmatch(sentence)
        return f"{item['name'][0].upper()}{item['name'][1:]} {item['rest']}" if item else sentence

    def explained_by(self, sentence: str) -> float:
        """From 0, for chatter and code, to 1, for a definition."""
        if len(sentence.encode()) not in _SENTENCE_BYTES or _CHATTER.search(sentence) or _is_debris(sentence):
            return 0
        rest = self._name.sub("X", sentence)  # The term itself may be a cue, as "test runner" is.
        weight = PLAIN_MENTION + sum(weight for cue, weight in _CUES if cue.search(rest))
        weight += 0.45 if self._defined.search(sentence) else 0.22 if self._as_subject.match(sentence) else 0
        prose = INLINE_CODE.sub(lambda code: code[0] if self._name.fullmatch(code[0]) else "", sentence)
        weight -= 0 if self.is_in(prose) else 0.1  # It is only part of some other name.
        return round(max(0, min(weight, 1)), 2)


def _singular(word: str) -> str:
    """Without any ending that the plural changes."""
    return re.sub(r"(?<=[a-z]{3})(?:ies|es|y|(?<!s)s)$", "", word, flags=re.IGNORECASE)


def _is_debris(sentence: str) -> bool:
    words = INLINE_CODE.sub("", sentence)
    return 2 * len(words) < len(sentence) or "`" in words or bool(_DEBRIS.search(words))
