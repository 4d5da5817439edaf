"""What Harvest sees of each agent and of its own parts, and what to do about anything that is wrong."""

from dataclasses import dataclass

from harvest_assets.admin.doctor.agents import AgentReport, examine_agents
from harvest_assets.admin.doctor.findings import Finding
from harvest_assets.admin.doctor.system import examine_disk, examine_machine, examine_store
from harvest_assets.store.home import Home


@dataclass(frozen=True)
class Diagnosis:
    healthy: bool  # No finding is a problem. Advice does not count.
    agents: list[AgentReport]
    findings: list[Finding]


def diagnose(home: Home) -> Diagnosis:
    store, agents = list(examine_store(home)), list[AgentReport]()
    store_is_usable = not any(finding.level == "problem" for finding in store)
    findings = [*examine_disk(home), *store]  # A full disk explains what follows.
    findings += examine_machine(home, store_is_usable)
    if store_is_usable:
        agents, of_agents = examine_agents(home)
        findings += of_agents
    return Diagnosis(not any(finding.level == "problem" for finding in findings), agents, findings)
