"""What can be read from a lesson's words alone: its terms, numbers and names, and which of them it rejects."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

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
    r"\b(?:feel free|(?:it's|is|are) (?:fine|ok|okay|optional)|you (?:can|may)(?! not|'t| only| never)"
    r"|need not|needn't|(?:don't|do not|doesn't) have to)\b",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"(?<!\w)--?\w[\w-]*|\.?\w+(?:[./'-]\w+)*[+#]*|[,;:.!?()—–]|\s-\s|[<>=!&|]+")
_CLAUSE_ENDS = frozenset([*",;:.!?()—–", " - ", "but", "because", "since", "so", "just", "unless", "until"])
_NEGATIONS = frozenset(
    "no not never none nothing nobody nor dont cannot without avoid stop skip rather instead "  # noqa: SIM905
    # Enough of other languages that a short negated rule is not mistaken for its opposite.
    "nicht nie niemals kein keine pas jamais nunca não non mai niet nooit geen".split()
)
_FUNCTION_WORDS = frozenset(
    "a an the this that these those it its it's is are was were be been being am do does did has have had i me my we "  # noqa: SIM905
    "we're us our you your they them their there here to of in on at by for with from as into through via and or if "
    "when whenever than then should must shall will would can could may need needs always all any every each please "
    "use uses used using get gets make sure only ever want".split()
)
_NUMBER_WORDS = {
    word: str(value)
    for value, word in enumerate("zero one two three four five six seven eight nine ten eleven twelve".split())  # noqa: SIM905
} | {"twice": "2", "fifteen": "15", "twenty": "20", "thirty": "30", "fifty": "50", "sixty": "60", "ninety": "90"}
_NUMBER = re.compile(r"\d+(?:\.\d+)*")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_CODE = re.compile(r"^[-.<>=!&|]|[_/+#]|[^\W\d]\.\w")
_ENDING = re.compile(r"(?<=\w{3})(?:'s|ing|ed|(?<!s)s)$")


@dataclass(frozen=True)
class Wording:
    text: str
    """The lesson without an opening aside such as "I told you before"."""
    words: tuple[str, ...]
    terms: tuple[str, ...]
    """The stems of the words that carry meaning, in order."""
    rejected: frozenset[str]
    """The terms that occur only under a negation, as npm does in "use pnpm, not npm"."""
    numbers: tuple[str, ...]
    code: frozenset[str]
    """Flags, paths, operators and identifiers."""

    @property
    def only_permits(self) -> bool:
        """It allows something, or lets it off, and demands nothing."""
        return bool(_PERMISSION.search(self.text))

    def is_copy_of(self, other: "Wording") -> bool:
        """Alike but for asides, spacing, a first capital and a last full stop."""
        return _plain(self.text) == _plain(other.text)


@lru_cache(maxsize=1024)
def read_wording(lesson: str) -> Wording:
    text = " ".join(unicodedata.normalize("NFKC", lesson).replace("’", "'").split())
    text = _ASIDES.sub("", text) or text
    # Flags keep their case: `git branch -d` is not `git branch -D`.
    tokens = [token if token[0] == "-" else token.casefold() for token in _TOKEN.findall(_THOUSANDS.sub("", text))]
    words = [_NUMBER_WORDS.get(token, token) for token in tokens]
    stances = _stances(words)
    return Wording(
        text=text,
        words=tuple(word for word in words if len(word.strip(" ,;:.!?()—–-")) > 0),
        terms=tuple(term for term, _ in stances),
        rejected=frozenset(term for term, _ in stances) - {term for term, wanted in stances if wanted},
        numbers=tuple(_NUMBER.findall(" ".join(words))),
        code=frozenset(word for word in words if word not in _CLAUSE_ENDS and _CODE.search(word)),
    )


def stem(word: str) -> str:
    """Enough to match "commits", "committed" and "committing"."""
    return re.sub(r"(?<=\w{3})e$|(?<=\w\w([^\Ws\d]))\1$", "", _ENDING.sub("", re.sub(r"(?<=\w\w)ie[sd]$", "y", word)))


def _plain(text: str) -> str:
    return text[:1].lower() + re.sub(r"(?<=\w)[.!。]+$", "", text[1:])


def _stances(words: list[str]) -> list[tuple[str, bool]]:
    """Each term, and whether it is wanted. A negation lasts to the end of its clause, or to the next negation."""
    stances, wanted = [], True
    for word in words:
        if word in _CLAUSE_ENDS:
            wanted = True
        elif word in _NEGATIONS or word.endswith("n't") or (word == "over" and "prefer" in words):
            wanted = not wanted
        elif word not in _FUNCTION_WORDS:
            stances.append((stem(word), wanted))
    return stances
