"""The numbers that the judge weighs, in three rounds of rising cost."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from difflib import SequenceMatcher
from typing import NamedTuple

from harvest_assets.curate.similarity import contrast
from harvest_assets.curate.similarity.wording import CONDITIONAL_BAN, UNDOING, Wording
from harvest_assets.models.hub import NLI, opening

# Natural language inference: does one text entail or contradict another?

_MOST_THREADS = 4
_PAIRS_AT_ONCE = 64


class Logits(NamedTuple):
    contradiction: float
    entailment: float
    neutral: float


def infer_both_ways(pairs: Sequence[tuple[str, str]]) -> list[tuple[Logits, Logits]]:
    """For each pair, the logits with its first text as the premise, then with its second. No pairs load no model."""
    if not pairs:
        return []
    from harvest_assets.curate.similarity.deberta import logits
    from harvest_assets.curate.similarity.deberta_tokens import token_ids

    found = []
    # A pair at a time, since the last bits of a matrix product depend on its other rows.
    groups = list(zip(token_ids(pairs), token_ids([pair[::-1] for pair in pairs]), strict=True))
    # numpy releases the interpreter's lock.
    with opening(NLI) as files, ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        for start in range(0, len(groups), _PAIRS_AT_ONCE):
            found += logits(files.weights, groups[start : start + _PAIRS_AT_ONCE], pool)
    return [(Logits(*forward), Logits(*backward)) for forward, backward in (rows.tolist() for rows in found)]


Features = dict[str, float]

_REPORT = re.compile(
    r"\b(?:didn't|isn't|wasn't|aren't|hasn't|haven't|doesn't|won't|can't|was|still|now|yet|again|hmm|let's|why"
    r"|i|i'm|that|this|here)\b",
    re.IGNORECASE,
)
_BEFORE_VALUE = frozenset("use uses prefer is are be in on at as to by with from through".split())  # noqa: SIM905
_COMPLAINT = re.compile(r"\b(?:doesn't|isn't|aren't|ha(?:s|ve) no|nothing is|never \w+ed)\b", re.IGNORECASE)
_LIMITS = frozenset(["only", "just", "limit", "restrict", "single", "one"])
_UNIVERSALS = frozenset(["any", "all", "every", "each", "always", "everything"])


class Comparison:
    """Two lessons that both have terms, and all that the rounds so far have found."""

    def __init__(self, first: Wording, second: Wording, cosine: float) -> None:
        self.first = first
        # The longer lesson leads, so that a verdict does not depend on the order of the pair.
        self.shorter, self.longer = sorted((first, second), key=lambda wording: (len(wording.terms), wording.text))
        self.features: Features = {"cosine": cosine}


def _read_words(comparisons: Sequence[Comparison]) -> None:
    for each in comparisons:
        longer, shorter = each.longer, each.shorter
        each.features |= _phrasing(longer, shorter) | _opposition(longer, shorter)
        for side, own, other in (("longer", longer, shorter), ("shorter", shorter, longer)):
            each.features |= {f"{side}_{name}": value for name, value in _manner(own, other).items()}


def _align_words(comparisons: Sequence[Comparison]) -> None:
    from harvest_assets.curate.similarity.alignment import align, read_ahead  # It loads numpy.

    read_ahead(wording for each in comparisons for wording in (each.longer, each.shorter))
    for each in comparisons:
        features = each.features
        features |= align(each.longer, each.shorter)
        # The same edit is a conflict, a synonym or another subject by how alike the exchanged words are.
        for edit in ("verb_replaced", "value_replaced", "other_replaced"):
            for likeness in ("rest_in_context", "rest_alone"):
                features[f"{edit}_{likeness}"] = features[edit] * features[likeness]
        features["both_have_own_names"] = features["longer_own_name"] * features["shorter_own_name"]
        features["flipped_and_close"] = features["shorter_surely_flipped"] * features["cosine"]


def _infer(comparisons: Sequence[Comparison]) -> None:
    found = infer_both_ways([(each.longer.text, each.shorter.text) for each in comparisons])
    for each, directions in zip(comparisons, found, strict=True):
        forward, backward = map(_inference, directions)
        for name in forward:
            each.features |= {
                f"forward_{name}": forward[name],
                f"backward_{name}": backward[name],
                f"least_{name}": min(forward[name], backward[name]),
            }


# Each adds its features to the comparisons that it is given.
ROUNDS: Sequence[Callable[[Sequence[Comparison]], None]] = (_read_words, _align_words, _infer)


def _phrasing(longer: Wording, shorter: Wording) -> Features:
    words = SequenceMatcher(None, longer.words, shorter.words, autojunk=False)
    terms = SequenceMatcher(None, longer.terms, shorter.terms, autojunk=False)
    edits = [tag for tag, *_ in words.get_opcodes() if tag != "equal"]
    replaced = [start for tag, start, *_ in words.get_opcodes() if tag == "replace"] if len(edits) == 1 else []
    value_replaced = any(
        start and not _BEFORE_VALUE.isdisjoint(longer.words[max(start - 2, 0) : start]) for start in replaced
    )
    return {
        "verb_replaced": replaced == [0],
        "value_replaced": value_replaced,
        "other_replaced": any(replaced) and not value_replaced,
        "same_phrasing": words.ratio(),
        "same_terms": terms.ratio(),
        "only_additions": set(edits) == {"delete"},
        "only_replacements": set(edits) == {"replace"},
        "same_start": longer.words[0] == shorter.words[0],
        "same_end": longer.words[-1] == shorter.words[-1],
        "length_ratio": math.log(len(longer.words) / len(shorter.words)),
    }


def _opposition(a: Wording, b: Wording) -> Features:
    return {
        "numbers_differ": contrast.numbers_differ(a, b),
        "numbers_agree": bool(a.numbers) and a.numbers == b.numbers,
        "one_has_numbers": bool(a.numbers) != bool(b.numbers),
        "rival_tools": contrast.chooses_differently(a, b, "tools.txt"),
        "opposite_words": contrast.chooses_differently(a, b, "opposites.txt"),
        "rejects_the_opposite": contrast.rejects_the_alternative(a, b),
        "share_flipped": len(contrast.flipped_terms(a, b)) / len(b.terms),
        "reverses": contrast.reverses(a, b),
        "ban_on_request": contrast.forbids_what_is_asked(a, b),
        "one_complains": bool(_COMPLAINT.search(a.text)) != bool(_COMPLAINT.search(b.text)),
        "cannot_conflict": contrast.cannot_conflict(a, b),
        "one_negates": bool(a.rejected) != bool(b.rejected),
        "one_permits": a.only_permits != b.only_permits,
        "code_differs": bool(a.code - b.code and b.code - a.code),
    }


def _manner(wording: Wording, other: Wording) -> Features:
    unshared = sum(term not in other.terms for term in wording.terms)
    wanted = [each.clause_wanted for each in wording.stances]
    return {
        "shared": 1 - unshared / len(wording.terms),
        "contained": not unshared,
        "unshared": math.log1p(unshared),
        "length": math.log(len(wording.words)),
        "bans": not any(wanted),
        "contrasts": any(wanted) and not all(wanted),
        "asks": wording.text.endswith("?"),
        "reports": min(len(_REPORT.findall(wording.text)), 2),
        "undoes": any(map(UNDOING.fullmatch, wording.words)),
        "conditional": bool(CONDITIONAL_BAN.search(wording.text)),
        "limits": not _LIMITS.isdisjoint(wording.words),
        "universal": not _UNIVERSALS.isdisjoint(wording.words),
    }


def _inference(logits: Logits) -> Features:
    total = sum(map(math.exp, logits))
    return {
        "contradiction": math.exp(logits.contradiction) / total,
        "entailment": math.exp(logits.entailment) / total,
        "contradiction_margin": logits.contradiction - logits.neutral,
        "entailment_margin": logits.entailment - logits.neutral,
    }
