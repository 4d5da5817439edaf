"""A digest as Markdown."""

from collections.abc import Iterable, Iterator
from typing import get_args

from harvest_assets.digest.model import Digest, DigestFinding, Evidence, Lesson, Scanned, Section, opening_command
from harvest_assets.store.markdown import code, inline, prose
from harvest_assets.store.phrases import counted, shortened

_LISTED = 5  # Per section. The JSON holds them all.
_LESSON_CHARS = 240
_STEPS = 3


def render(digest: Digest) -> str:
    if digest.is_quiet:
        return f"{prose(summary(digest))}\n"
    title = digest.dates if digest.since else f"{digest.day:%A} {digest.day}"
    parts = [f"# Digest of {title}{f' in {code(digest.project)}' if digest.project else ''}", *_opening(digest)]
    for title, blocks in _sections(digest):
        if body := [block for block in blocks if block]:
            parts += [f"## {inline(title)}", *body]
    return "\n\n".join(parts) + "\n"


def summary(digest: Digest) -> str:
    """One line of plain text, with nothing from a transcript in it."""
    sessions = sum(digest.scanned.sessions.values())
    if digest.is_quiet:
        seen = f"{counted(sessions, 'session')}, nothing to report" if sessions else "no sessions"
        return f"{digest.dates} was quiet: {seen}.{_caveats(digest.scanned)}"
    return (
        f"{digest.dates}: {counted(len(digest.news), 'finding')} in {counted(sessions, 'session')}, "
        f"{counted(len(digest.new_lessons), 'new lesson')}, {digest.review_total:,} to review."
        f"{_caveats(digest.scanned)}"
    )


def evidence_line(evidence: Evidence) -> str:
    place = code(f"{evidence.source_path}:{evidence.line}")
    return f"{place} {code(evidence.quote)}" if evidence.quote else place


def _link(evidence: Evidence) -> str:
    return code(opening_command(evidence.session_id, evidence.turn_id)) if evidence.turn_id else ""


def _opening(digest: Digest) -> Iterator[str]:
    scanned = digest.scanned
    sources = ", ".join(f"{agent} {sessions:,}" for agent, sessions in scanned.sessions.items()) or "none"
    hours = "" if digest.since else f" from {scanned.start:%H:%M} to 24:00 UTC{scanned.start:%z}"
    yield prose(
        f"Scanned {counted(sum(scanned.sessions.values()), 'session')} ({sources}){hours}: "
        f"{counted(scanned.prompts, 'prompt')} and "
        f"{counted(scanned.tool_calls, 'tool call')}, of which {scanned.failed_calls:,} failed{_ordinary(digest)}. "
        f"Models: {', '.join(scanned.models) or 'not recorded'}. "
        f"Harvest spent {round(scanned.spend_usd, 4):g} USD (extractor: {scanned.extractor}).{_caveats(scanned)}"
    )
    if digest.new_lessons:
        yield "**New lessons**"
        yield _listed(map(_lesson, digest.new_lessons), "`harvest lessons`")
    if digest.to_review:
        yield f"**To review** ({len(digest.to_review)} of {digest.review_total:,})"
        yield _bullets(map(_lesson, digest.to_review))


def _caveats(scanned: Scanned) -> str:
    skipped = f" Skipped: {'; '.join(scanned.skipped)}." if scanned.skipped else ""
    drift = f" A format may have changed ({'; '.join(scanned.drift)}): see `harvest doctor --report`."
    waits = f" Model work waits: {scanned.model_waits}"
    return skipped + (drift if scanned.drift else "") + (waits if scanned.model_waits else "")


def _sections(digest: Digest) -> Iterator[tuple[str, Iterable[str]]]:
    everything = code(f"harvest digest {digest.options} --json")
    leading, *briefer, no_action = get_args(Section)
    placed = {title: [each for each in digest.findings if each.section == title] for title in get_args(Section)}
    yield leading, map(_in_full, placed[leading])
    for title in briefer:
        yield title, [_listed(map(_in_brief, placed[title]), everything)]
    yield no_action, [_listed(map(_in_passing, placed[no_action]), everything)]
    for extra in digest.extras:
        yield extra.title, [_bullets(map(prose, extra.lines))]
    shown = placed[leading] + [finding for title in briefer for finding in placed[title][:_LISTED]]
    yield "Evidence appendix", [_bullets(map(_evidence, shown))]
    yield "Next steps", ["\n".join(f"{number}. {step}" for number, step in enumerate(_steps(digest, shown), 1))]


def _lesson(lesson: Lesson) -> str:
    return f"{prose(shortened(lesson.text, _LESSON_CHARS))} ({code(lesson.learning_id)})"


def _in_full(finding: DigestFinding) -> str:
    labels = f"{finding.category} · {finding.severity} severity · {finding.confidence} confidence"
    lines = [
        prose(f"{finding.pattern} {finding.impact}"),
        *_cause(finding),
        f"Next: {_next_step(finding)}",
        *(f"See it: {link}" for link in map(_link, finding.evidence[:1]) if link),
        f"{code(finding.slug)} · {labels} · for {finding.destination}",
    ]
    return f"### {prose(finding.title)}\n\n{_bullets(lines)}"


def _in_brief(finding: DigestFinding) -> str:
    sentences = [prose(f"{finding.title}. {finding.pattern} {finding.impact}"), *_cause(finding), _next_step(finding)]
    return f"{' '.join(sentences)} ({code(finding.slug)}, {finding.confidence} confidence)"


def _in_passing(finding: DigestFinding) -> str:
    outcome = finding.impact if finding.is_news else "No worse than before."
    return " ".join(
        [prose(f"{finding.title}. {finding.pattern} {outcome}"), *map(_link, finding.evidence[:1])]
    ).rstrip()


def _cause(finding: DigestFinding) -> list[str]:
    return [prose(f"Likely cause, says {finding.worded_by}: {finding.cause}")] if finding.cause else []


def _next_step(finding: DigestFinding) -> str:
    return prose(finding.next_step) + (" Needs your approval." if finding.needs_approval else "")


def _ordinary(digest: Digest) -> str:
    count = digest.ordinary_failures
    return f" ({count:,} of them left out as red tests, empty searches or one-offs)" if count else ""


def _evidence(finding: DigestFinding) -> str:
    lines = (f"{evidence_line(evidence)} {_link(evidence)}".rstrip() for evidence in finding.evidence)
    return "\n  - ".join([code(finding.slug), *lines])


def _steps(digest: Digest, shown: list[DigestFinding]) -> Iterator[str]:
    for finding in [each for each in shown if each.lesson or each.destination != "knowledge"][:_STEPS]:
        yield f"{prose(finding.title)}: {code(f'harvest route {finding.slug} {digest.options}')}"
    if digest.to_review:
        yield f"Decide on {counted(len(digest.to_review), 'lesson')}: `harvest review`"


def _listed(lines: Iterable[str], where_the_rest_is: str) -> str:
    every = list(lines)
    rest = [f"And {len(every) - _LISTED:,} more: {where_the_rest_is}"] if every[_LISTED:] else []
    return _bullets(every[:_LISTED] + rest)


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
