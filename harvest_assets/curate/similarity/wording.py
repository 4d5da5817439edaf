"""What can be read from a lesson's words alone: its terms, numbers and names, and which of them it rejects."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

_ASIDES = re.compile(
    r"""^(?:\W*?(?:
        (?:as\ |like\ )?i(?:'ve|\ have)?\ (?:already\ |just\ )?(?:told\ you|said|keep\ telling\ you)
            (?:\ (?:this|before|already|earlier|twice|again))*(?:\ that|\ to)?
        | how\ many\ times\ do\ i\ have\ to\ (?:say\ (?:it|this)|tell\ you)(?:\ to)?
        | (?:remember|don't\ forget|make\ sure|be\ sure)(?:\ to|\ that|\ you|(?=[,:]))
        | from\ now\ on | going\ forward | in\ (?:the\ )?future | for\ the\ last\ time | next\ time
        | please | again | also | actually | btw | fyi | ok | okay | ugh | hey
        | (?:no|note|important|reminder)(?=[,:])
    )(?:[,:;.!?]+\s*|\s+(?:-\s)?))+""",
    re.IGNORECASE | re.VERBOSE,
)
_PERMISSION = re.compile(
    r"\b(?:feel free|(?:it's|is|are) (?:fine|ok|okay|optional)"
    r"|(?<!when )(?<!where )(?<!ever )(?<!as )(?<!if )you (?:can|may)(?! not|'t| only| never)"
    r"|need not|needn't|(?:don't|do not|doesn't) have to)\b",
    re.IGNORECASE,
)
_PASSING = re.compile(
    r"\b(?:didn't|wasn't|weren't|haven't|hasn't|won't|i (?:can't|don't (?:see|know|think|understand|have))"
    r"|i'm (?:not|getting)|(?:isn't|aren't|not) \w+ing|still (?:not|\w+n't|\w+ing)|hmm+|nope|look at"
    r"|let's|go ahead|can you|could you)\b"
    r"|^(?:why|what|where|who|which|how|is|are|did|does)\b.*\?$",
    re.IGNORECASE,
)
# Words that can do a negation's work: "remove dead code" agrees with "don't keep dead code".
UNDOING = re.compile(
    r"(?:remov|delet|strip|drop|clear|ignor|omit|bypass|disabl|reject|refus|hid|discard|replac|exclud|break|prevent)"
    r"(?:e|es|s|p?p?ed|ted|den|p?ing)?|rid|off|alone|elsewhere|independent|immutable|read-only"
    r"|non-.+|un.{3,}(?:ed|able)"
)
CONDITIONAL_BAN = re.compile(
    r"(?:\bnever|\bnot?|n't|\bnothing)\b[^,;.]*\b(?:unless|until|without|before)\b", re.IGNORECASE
)
_TOKEN = re.compile(r"(?<!\w)--?\w[\w-]*|\.?\w+(?:[./'-]\w+)*[+#]*|[,;:.!?()—–]|\s-\s|[<>=!&|]+")
_CLAUSE_ENDS = frozenset(
    [*",;:.!?()—–", " - ", "but", "because", "since", "so", "just", "unless", "until", "when", "whenever", "if"]
)
_NEGATIONS = frozenset(
    "no not never none nothing nobody nor dont cannot without avoid skip rather instead "  # noqa: SIM905
    # Enough of other languages that a short negated rule is not mistaken for its opposite.
    "nicht nie niemals kein keine pas jamais nunca não non mai niet nooit geen".split()
)
# These reject what comes before them in the clause: "globals are banned".
_BANS = frozenset("avoided forbidden banned prohibited disallowed unsupported off-limits".split())  # noqa: SIM905
_ALLOWED = frozenset("allowed permitted supported acceptable ok okay".split())  # noqa: SIM905
_AUXILIARIES = frozenset("must should shall may can will is are do does need needs".split())  # noqa: SIM905
_FUNCTION_WORDS = frozenset(
    "a an the this that these those it its it's is are was were be been being am do does did has have had i me my we "  # noqa: SIM905
    "we're us our you your they them their there here to of in on at by for with from as into through via and or if "
    "when whenever than then should must shall will would can could may need needs always all any every each please "
    "use uses used using get gets make sure only ever want goes go you're you've i'm i've there's".split()
)
_NUMBER_WORDS = {
    word: str(value)
    for value, word in enumerate("zero one two three four five six seven eight nine ten eleven twelve".split())  # noqa: SIM905
} | {"twice": "2", "fifteen": "15", "twenty": "20", "thirty": "30", "fifty": "50", "sixty": "60", "ninety": "90"}
_NUMBER = re.compile(r"\d+(?:\.\d+)*")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_CODE = re.compile(r"^[-.<>=!&|]|[_/+#]|[^\W\d]\.\w")
_ENDING = re.compile(r"(?<=\w{3})(?:'s|ing|ed|(?<!s)s)$")


class Stance(NamedTuple):
    """A word that carries meaning."""

    position: int  # In `Wording.tokens`.
    clause: int  # The same for the terms of one clause.
    term: str
    wanted: bool
    clause_wanted: bool  # False also for the subject of a negated clause: "tests must not sleep".


@dataclass(frozen=True)
class Wording:
    text: str
    """The lesson without an opening aside such as "I told you before"."""
    tokens: tuple[str, ...]
    """Words and punctuation."""
    words: tuple[str, ...]
    stances: tuple[Stance, ...]
    terms: tuple[str, ...]
    """The stems of the words that carry meaning, in order."""
    rejected: frozenset[str]
    """The terms that occur only under a negation, as npm does in "use pnpm, not npm"."""
    numbers: tuple[str, ...]
    code: frozenset[str]
    """Flags, paths, operators and identifiers."""

    @cached_property
    def only_permits(self) -> bool:
        """Whether it allows something, or lets it off, and demands nothing."""
        return bool(_PERMISSION.search(self.text))

    @cached_property
    def is_passing(self) -> bool:
        """Whether it asks for one thing, or reports a passing state, as "the export didn't finish" does."""
        sentences = re.split(r"(?<=[.!?;,]) ", self.text)
        passing = [each for each in sentences if _PASSING.search(each)]
        return 2 * sum(map(len, passing)) > sum(map(len, sentences))

    def is_copy_of(self, other: "Wording") -> bool:
        """Alike but for asides, spacing, a first capital and a last full stop."""
        return _plain(self.text) == _plain(other.text)


@lru_cache(maxsize=4096)
def read_wording(lesson: str) -> Wording:
    text = " ".join(unicodedata.normalize("NFKC", lesson).replace("’", "'").split())
    text = _ASIDES.sub("", text) or text
    # Flags keep their case: `git branch -d` is not `git branch -D`.
    tokens = [token if token[0] == "-" else token.casefold() for token in _TOKEN.findall(_THOUSANDS.sub("", text))]
    words = [_NUMBER_WORDS.get(token, token) for token in tokens]
    stances = _stances(words)
    return Wording(
        text=text,
        tokens=tuple(words),
        stances=tuple(stances),
        words=tuple(word for word in words if len(word.strip(" ,;:.!?()—–-")) > 0),
        terms=tuple(each.term for each in stances),
        rejected=frozenset(each.term for each in stances) - {each.term for each in stances if each.wanted},
        numbers=tuple(_NUMBER.findall(" ".join(words))),
        code=frozenset(word for word in words if word not in _CLAUSE_ENDS and _CODE.search(word)),
    )


@lru_cache(maxsize=16384)
def stem(word: str) -> str:
    """A word's stem: enough to match "commits", "committed" and "committing"."""
    return re.sub(r"(?<=\w{3})e$|(?<=\w\w([^\Ws\d]))\1$", "", _ENDING.sub("", re.sub(r"(?<=\w\w)ie[sd]$", "y", word)))


def _plain(text: str) -> str:
    return text[:1].lower() + re.sub(r"(?<=\w)[.!。]+$", "", text[1:])


def _stances(words: list[str]) -> list[Stance]:
    """A negation lasts to the end of its clause, or to the next negation."""
    stances: list[Stance] = []
    wanted, clause_start = True, 0
    for position, word in enumerate(words):
        before, after = words[max(position - 2, 0) : position], words[position + 1 : position + 2]
        if word in _CLAUSE_ENDS:
            wanted, clause_start = True, len(stances)
        elif word in _BANS or (word in _ALLOWED and not wanted) or [*before[-1:], word] == ["off", "limits"]:
            stances[clause_start:] = [s._replace(wanted=False, clause_wanted=False) for s in stances[clause_start:]]
        elif _negates(word, before, after, "prefer" in words or "favour" in words or "favor" in words):
            if wanted and (word.endswith("n't") or word == "cannot" or not _AUXILIARIES.isdisjoint(before[-1:])):
                stances[clause_start:] = [s._replace(clause_wanted=False) for s in stances[clause_start:]]
            wanted = not wanted
        elif word not in _FUNCTION_WORDS:
            stances.append(Stance(position, clause_start, stem(word), wanted, wanted))
    return stances


def _negates(word: str, before: list[str], after: list[str], prefers: bool) -> bool:
    if word == "stop":  # "Stop using tabs", but not "stop the server".
        return any(each.endswith("ing") or each == "with" for each in after)
    if word in ("over", "to"):
        return prefers and "prefer" not in before[-1:]
    if word in ("of", "out"):  # "Keep logic out of views", "leave out the greeting".
        return [*before[-1:], word] in (["out", "of"], ["free", "of"], ["leave", "out"])
    return word in _NEGATIONS or word.endswith("n't")
