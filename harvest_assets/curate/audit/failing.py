"""Finds the lines that tell the agent to run a command which keeps failing."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from harvest_assets.curate.audit.findings import RECURS, Finding, Sighting, sessions_of
from harvest_assets.curate.audit.gone import commands_named
from harvest_assets.curate.statements import Statement, sentences
from harvest_assets.store.lake_views import Database
from harvest_assets.store.lineage import Row, fetch
from harvest_assets.store.phrases import counted, shortened

# Not a check that found something: the command could not run as written, or another form of it did the job.
_CANNOT_RUN = ("missing-command", "unknown-option", "missing-script")
_FAILURES = """
SELECT f.* FROM failures f JOIN sessions s USING (session_id)
WHERE s.project = $project AND NOT s.subagent AND command IS NOT NULL AND f.ts IS NOT NULL
    AND (list_contains($kinds, kind) OR (verified AND remedy = 'changed'))
ORDER BY f.ts, f.turn_id
"""
_WORKED_SINCE = """
SELECT 1 FROM tool_calls c JOIN sessions s USING (session_id) ANTI JOIN failures USING (turn_id)
WHERE s.project = $project AND outcome = 'ok' AND c.ts > $since
    AND starts_with(c.command || ' ', $command || ' ') LIMIT 1
"""
_NOT = r"\b(?:never|not|no|don['’]ts?|avoid|instead of|rather than|wrong|bad|forbidden|banned)\b|❌"
_WARNS = re.compile(_NOT, re.IGNORECASE)
_WARNS_BEFORE = re.compile(rf"(?:{_NOT})[^,;]*(?:, (?:or |and )?(?:`[^`]*`)?(?: or | and )?)*$", re.IGNORECASE)
_WARNS_AFTER = re.compile(r"[^;.]{0,60}?(?:\b(?:not|never|fails?|broken|missing|unavailable|deprecated)\b|n['’]t\b)")
_CONTRAST = re.compile(r",? (?:and |but )?(?:not|never|instead of|rather than) `")
_LINES_NAMED = 5


def failing_findings(db: Database, project: str, statements: Sequence[Statement]) -> Iterator[Finding]:
    """One for each error, on the first line that asks for the command."""
    by_program, by_error = defaultdict(list), defaultdict(list)
    for statement in statements:
        for command in asked_for(statement):
            by_program[command.split()[0]].append((statement, command))
    for failure in fetch(db, _FAILURES, {"project": project, "kinds": list(_CANNOT_RUN)}):
        by_error[failure["signature"]].append(failure)
    for failures in by_error.values():
        blamed: dict[tuple[Statement, str], list[Row]] = defaultdict(list)
        for failure in failures:
            for statement, command in by_program.get(next(iter(failure["command"].split()), ""), ()):
                if _is_to_blame(command, failure):
                    blamed[statement, command].append(failure)
        if not blamed:
            continue
        (statement, command), shown = max(blamed.items(), key=lambda item: len(item[1]))
        if _prefix_dropped(command, shown[-1]):  # Then it fails in all of these, whatever was tried next.
            shown = [failure for failure in failures if failure["command"].startswith(f"{command} ")]
        last = {"project": project, "since": shown[-1]["ts"], "command": shown[-1]["command"]}
        sightings = [_sighting(failure) for failure in shown]
        if sessions_of(sightings) >= RECURS and not fetch(db, _WORKED_SINCE, last):
            others = sorted({line.line for line, _ in blamed if line.path == statement.path} - {statement.line})
            also = f" See also line {', '.join(map(str, others[:_LINES_NAMED]))}." if others else ""
            why = f"It asks for `{command}`, which failed in {counted(sessions_of(sightings), 'session')}.{also}"
            yield Finding(
                "outdated", statement.text, why, sightings, None, statement, _proposal(statement, command, shown)
            )


def asked_for(statement: Statement) -> Iterator[str]:
    """The commands that it tells the agent to run, and not those that it warns of."""
    for command in filter(None, commands_named(statement)):
        sentence = next((found for found in sentences(statement.source) if command in found), statement.source)
        before, _, after = sentence.partition(command if statement.form == "shell" else f"`{command}`")
        own_part = _CONTRAST.split(after)[0]  # In "`pnpm`, not `npm`", the warning is about the other one.
        if not (_WARNS.search(statement.lead_in) or _WARNS_BEFORE.search(before) or _WARNS_AFTER.match(own_part)):
            yield from (step.strip() for step in command.split("&&") if step.strip())


def _is_to_blame(command: str, failure: Row) -> bool:
    asked, ran = command.split(), failure["command"].split()
    names_the_fault = failure["kind"] in _CANNOT_RUN and failure["subject"].rpartition(" ")[2] in asked
    return (names_the_fault and asked[:2] == ran[:2][: len(asked)]) or asked == ran or _prefix_dropped(command, failure)


def _prefix_dropped(command: str, failure: Row) -> bool:
    return bool(failure["worked_next"]) and failure["command"] == f"{command} {failure['worked_next']}"


def _sighting(failure: Row) -> Sighting:
    quote = f"{shortened(failure['command'], 80)} → {failure['error_line']}"
    return Sighting(failure["session_id"], failure["result_turn_id"], failure["ts"], "tool", quote)


def _proposal(statement: Statement, command: str, failures: Sequence[Row]) -> str | None:
    """Only from a later call that did the same job."""
    for failure in reversed(failures):
        if failure["verified"] and failure["remedy"] == "changed":
            if failure["command"] == command:
                return statement.source.replace(command, failure["worked_next"])
            if _prefix_dropped(command, failure) and statement.form == "prose":
                program = failure["worked_next"].split()[0]
                return f"{statement.source} Run `{program}` without it: `{command} {program}` fails."
    return None
