"""Marks the waiting lessons that the project's rule files already state."""

from collections.abc import Sequence

from harvest_assets.curate.comparer import Comparer, nearest
from harvest_assets.curate.members import match_key
from harvest_assets.curate.rule_files import Rule, projects_to_check, read_rules
from harvest_assets.store.ledger import Ledger, transaction

_FLOOR = 0.55
_RULES_JUDGED = 2
_UNCHECKED = """
SELECT learning_id, text FROM learnings
WHERE status = 'pending' AND confidence != 'low' AND project IS ? AND rules_checked IS NOT ?
"""
_MARK = "UPDATE learnings SET known_in = ?, rules_checked = ? WHERE learning_id = ? AND text = ?"


def mark_known(ledger: Ledger, comparer: Comparer) -> None:
    for project, state in projects_to_check(ledger).items():
        unchecked = ledger.execute(_UNCHECKED, (project, state)).fetchall()
        places = _places([text for _, text in unchecked], read_rules(project), comparer)
        with transaction(ledger):
            ledger.executemany(_MARK, [(places.get(text), state, key, text) for key, text in unchecked])


def _places(texts: Sequence[str], rules: Sequence[Rule], comparer: Comparer) -> dict[str, str]:
    """Where each text that is known is stated."""
    verbatim = {match_key(rule.text): rule.place for rule in reversed(rules)}
    places = {text: place for text in texts if (place := verbatim.get(match_key(text)))}
    if rules and (rest := [text for text in texts if text not in places]):
        rule_vectors = comparer.vectors([rule.text for rule in rules])
        for text, vector in zip(rest, comparer.vectors(rest), strict=True):
            cosines = rule_vectors @ vector
            close = (rules[position] for position in nearest(cosines, cosines >= _FLOOR, _RULES_JUDGED))
            if rule := next((rule for rule in close if _covers(comparer, rule, text)), None):
                places[text] = rule.place
    return places


def _covers(comparer: Comparer, rule: Rule, text: str) -> bool:
    verdict = comparer.verdict(rule.text, text)
    return verdict.relation == "same" or (verdict.relation == "refines" and verdict.specific == 0)
