"""Turns a finding into a draft under `digests/drafts/`. Nothing is filed, sent or installed."""

from dataclasses import dataclass
from datetime import date
from itertools import chain
from pathlib import Path
from typing import Literal

import yaml

from harvest_assets.curate.own_lessons import Added, add_lessons
from harvest_assets.digest import files
from harvest_assets.digest.library import chosen_digest, list_days, load_digest
from harvest_assets.digest.model import Destination, DigestFinding
from harvest_assets.digest.page import evidence_line
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.markdown import block, inert_in_a_skill, inline, prose
from harvest_assets.store.redaction import without_home_names

Form = Literal["lesson", "skill", "issue"]
_USUAL_FORM: dict[Destination, Form] = {
    "knowledge": "lesson",
    "skill": "skill",
    "issue-draft": "issue",
    "code-investigation": "issue",
    "observability-improvement": "issue",
}
_SUFFIXES: dict[Form, str] = {"lesson": "lesson.txt", "skill": "SKILL.md", "issue": "issue.md"}
_DAYS_SEARCHED = 7


@dataclass(frozen=True)
class Draft:
    form: Form
    path: Path
    text: str
    is_new: bool  # False for an earlier draft, which is kept since the user may have edited it.


def find_finding(home: Home, slug: str, since: date | None, day: date | None, project: str | None) -> DigestFinding:
    """Finds a finding in the digest that `harvest digest` shows with these options.

    With none, also in the last days' digests.
    """
    recent = [] if since or day or project else list_days(home)[:_DAYS_SEARCHED]
    for digest in chain([chosen_digest(home, since, day, project)], (load_digest(home, each.day) for each in recent)):
        for finding in digest.findings:
            if finding.slug == slug:
                return finding
    where = (
        f"in the last {_DAYS_SEARCHED} days with sessions; for an older one add --date" if recent else "in that digest"
    )
    raise HarvestError(f"There is no finding {slug} {where}. See: harvest digest")


def write_draft(home: Home, finding: DigestFinding, form: Form | None) -> Draft:
    if not (form := form or _USUAL_FORM.get(finding.destination)):
        raise HarvestError(f"{finding.slug} needs no action. To route it anyway, add --as lesson, skill or issue.")
    path = home.drafts / f"{finding.slug}.{_SUFFIXES[form]}"
    if form != "issue" and not finding.lesson and not path.exists():
        raise HarvestError(f"History shows nothing to tell an agent about {finding.slug}. {finding.next_step}")
    if is_new := not path.exists():
        text = {"lesson": _lesson, "skill": _skill, "issue": _issue}[form](finding)
        with open_ledger(home) as ledger:
            files.write(home, ledger, path, f"{text}\n".encode(), finding.session_ids)
    try:
        return Draft(form, path, path.read_text("utf-8-sig"), is_new)
    except UnicodeDecodeError as error:
        raise HarvestError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error


def propose_lesson(home: Home, finding: DigestFinding, draft: Draft) -> Added:
    """Adds the finding's lesson. It waits for review, since its words come from tool output."""
    project = finding.projects[0] if len(finding.projects) == 1 else None
    [added] = add_lessons(home, [" ".join(draft.text.split())], project, proposed_by="digest")
    with open_ledger(home) as ledger:
        sources = [(added.candidate_id, session_id) for session_id in finding.session_ids]
        ledger.executemany("INSERT OR IGNORE INTO routed_lessons VALUES (?, ?)", sources)
    return added


def _lesson(finding: DigestFinding) -> str:
    return finding.lesson or ""


def _skill(finding: DigestFinding) -> str:
    front = {"name": finding.slug, "description": f"Use when this comes up: {finding.title}."}
    parts = [
        f"---\n{yaml.safe_dump(front, sort_keys=False)}---",
        f"# {prose(finding.title)}",
        prose(_lesson(finding)),
        "## As seen in earlier sessions",
        *map(block, dict.fromkeys(evidence.quote for evidence in finding.evidence if evidence.quote)),
    ]
    return inert_in_a_skill(without_home_names("\n\n".join(parts)))


def _issue(finding: DigestFinding) -> str:
    parts = [
        f"# {prose(finding.title)}",
        prose(f"{finding.pattern} {finding.impact}"),
        inline(f"Category: {finding.category}. Severity: {finding.severity}. Confidence: {finding.confidence}."),
        *(["## Likely cause", prose(f"{finding.cause} (Worded by {finding.worded_by}.)")] if finding.cause else []),
        "## Evidence",
        "\n".join(f"- {evidence_line(evidence)}" for evidence in finding.evidence),
        "## Next step",
        prose(finding.next_step),
    ]
    return without_home_names("\n\n".join(parts))
