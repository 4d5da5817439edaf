"""The text of a term's page: its ingested briefs, each marked with its source."""

from urllib.parse import quote

from harvest_assets.curate.briefs import source_label
from harvest_assets.store.lineage import Row
from harvest_assets.store.markdown import inline, prose

_REFERENCE = "> [!quote] Reference material\n> Gathered by research from the sources below. It is not a rule."
_LISTS = {"new_events": "New events", "potential_consequences": "Potential consequences", "connections": "Linked to"}


def term_sections(briefs: list[Row]) -> list[str]:
    return [f"# {inline(briefs[0]['term'])}", _REFERENCE, *(part for brief in briefs for part in _sections(brief))]


def _sections(brief: Row) -> list[str]:
    parts = [f"## From {inline(source_label(brief))}"]
    if brief["executive_summary"] not in brief["main_takeaways"]:
        parts.append(prose(brief["executive_summary"]))
    parts.append("\n".join(f"- {prose(said['text'])} ({_cited(said['citation'])})" for said in brief["statements"]))
    parts += [f"{title}: {prose('; '.join(brief[name]))}" for name, title in _LISTS.items() if brief[name]]
    return [*parts, f"Score: {brief['score']:g} of 10"]


def _cited(citation: str) -> str:
    is_page = citation.startswith(("https://", "http://"))
    return f"[source]({quote(citation, safe=':/?#&=%+,@')})" if is_page else inline(citation)
