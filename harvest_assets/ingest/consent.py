"""Whether a session may be read."""

from harvest_assets.sources.protocol import Source
from harvest_assets.sources.registry import installed_sources
from harvest_assets.store.file_paths import is_within, normalize
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.projects import Projects
from harvest_assets.store.tracking import Rule, Tracking, tracking_of_handed_in


class Consent:
    def __init__(self, home: Home, ledger: Ledger) -> None:
        self._tracking, self._projects = Tracking(ledger), Projects(ledger)
        self._own_calls = normalize(str(home.model_calls))
        self._handed_in = tracking_of_handed_in(ledger)
        self._rules: dict[tuple[str, str | None, bool], Rule | None] = {}

    def is_own_call(self, folder: str | None) -> bool:
        return folder is not None and is_within(folder, self._own_calls)

    def rule_for(self, agent: str, folder: str | None, imported: bool = False) -> Rule | None:
        if (key := (agent, folder, imported)) not in self._rules:
            tracking = self._handed_in if is_handed_in(agent, imported) else self._tracking
            rule = tracking.rule_for(agent, folder, self._projects.place(folder).project)
            self._rules[key] = None if self.is_own_call(folder) else rule
        return self._rules[key]


def is_handed_in(agent: str, imported: bool) -> bool:
    source = installed_sources().get(agent)
    return imported or (source is not None and not source.needs_tracking)


def is_read_under(source: Source, tracking: Tracking) -> bool:
    """Whether any of its sessions may be."""
    return tracking.covers_agent(source.name) or not source.needs_tracking
