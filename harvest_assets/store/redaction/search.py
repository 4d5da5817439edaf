"""Runs many rules in one pass over a text."""

from collections.abc import Sequence
from functools import cache
from typing import cast

import re2

from harvest_assets.store.errors import HarvestError
from harvest_assets.store.redaction import assignments, columns, nearby, private_keys, providers, shapes
from harvest_assets.store.redaction.rule import QUIET, Rule, Span
from harvest_assets.store.redaction.user_patterns import user_rule


class RuleSet:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        self._triggers = re2.Set.SearchSet(QUIET)
        for rule in rules:
            self._triggers.Add(rule.trigger)
        self._triggers.Compile()

    def find(self, data: bytes) -> list[Span]:
        triggered = cast("list[int] | None", self._triggers.Match(data))  # The stubs wrongly say bool.
        return [span for index in sorted(triggered) for span in self._rules[index].find(data)] if triggered else []


@cache
def built_in_rules() -> RuleSet:
    """Of two rules that find the same text, the earlier names it."""
    return RuleSet((*private_keys.RULES, *shapes.RULES, *assignments.RULES, *nearby.RULES, *columns.RULES))


@cache
def provider_rules() -> RuleSet:
    return RuleSet(providers.RULES)


@cache
def user_rules(patterns: tuple[str, ...]) -> RuleSet:
    try:
        return RuleSet([user_rule(pattern) for pattern in patterns])
    except re2.error as error:
        raise HarvestError("The redaction patterns are too large together. Remove or shorten some.") from error
