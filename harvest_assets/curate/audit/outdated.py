"""Finds the lines of an instruction file that are out of date: they name what is gone, or a command that fails."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from functools import cache
from itertools import pairwise
from pathlib import PurePosixPath

from harvest_assets.curate.audit.findings import RECURS, AuditFinding, DatedQuote, sessions_of
from harvest_assets.curate.checkout import Checkout
from harvest_assets.curate.statements import Statement, sentences
from harvest_assets.store.lake_views import Database
from harvest_assets.store.lineage import Row, fetch
from harvest_assets.store.phrases import counted, shortened

# Finds the lines that name a file or a script which the project no longer has. In doubt, it is still there.

CODE_SPAN = re.compile(r"(?<!`)`([^`]+)`(?!`)")
_LINK = re.compile(r"\]\(([^()\s#]+)[^()]*\)")
_BARE_FILE = re.compile(r"(?<![^\s(])@?((?:[\w.-]+/)+[\w.-]*\.\w+)(?![^\s,.;:)])")
_PATH = re.compile(r"(?:\./)?(?P<name>[\w.][\w.-]*(?:/[\w.-]+)*)(?P<slash>/?)(?::\d+)?")
_SOURCE_FILE = re.compile(r".+\.(?:sh|bash|ps1|py|rb|go|rs|[cm]?[jt]sx?|java|kt|swift|c|h|cpp|cs|php|ex|sql|md)")
_MADE_UP = re.compile(r"(?:\b|_)(?:foo|bar|my|your|example|name|date|file|path/to|yyyy|n{3})(?:\b|_)|^\w+\.\w+/", re.I)
_RUNS = re.compile(r"(?:ba|z)?sh|source|python3?|node|tsx|bun|deno|ruby|run|&&|\w+=\S*")
_OUTPUT_FOLDERS = {"dist", "build", "out", "target", "tmp", "node_modules", "coverage", "vendor"}
# A line may well name what is not there: to forbid it, to say that it went, or as an example.
_NEED_NOT_EXIST = re.compile(
    r"\b(?:e\.g|example|such as|like|creat\w+|generates?|generated|writes?|outputs?|remov\w+|delet\w+|renamed|moved"
    r"|replaced|no longer|formerly|old|legacy|deprecated|wrong|bad|if (?:present|it exists|there is)|optional\w*"
    r"|never|not|no|don['’]t|instead of|planned|todo)\b",
    re.IGNORECASE,
)
_SCRIPT = re.compile(
    r"(?:^|&& |; )(?P<runner>(?:npm|pnpm|yarn|bun|mise) run|make|just) (?P<name>[a-z][\w:-]*\w)(?=$|[\s;])"
)
_MANIFESTS = {
    "make": ("Makefile*", "makefile", "GNUmakefile", "*.mk"),
    "just": ("[Jj]ustfile", ".justfile", "*.just"),
    "mise": ("mise*.toml", ".mise*.toml"),
}
_PATTERN_RULE = re.compile(r"^[\w-]*%[\w-]*(?=:)", re.MULTILINE)
_ENOUGH_TO_TELL = 5


def gone_findings(checkout: Checkout, statements: Sequence[Statement]) -> tuple[list[AuditFinding], list[str]]:
    """The findings, and remarks on what could not be judged."""
    named = [(statement, name) for statement in statements for name in dict.fromkeys(_paths_in(statement))]
    source_files = {name for _, name in named if _SOURCE_FILE.fullmatch(name)}
    absent = {name for name in source_files if not checkout.holds(name)}
    # A sparse checkout, or instructions about another repository. Then only git's word counts.
    elsewhere = len(source_files) >= _ENOUGH_TO_TELL and 2 * len(absent) > len(source_files)
    removal_of, findings = cache(checkout.removal), list[AuditFinding]()
    for statement, name in named:
        if checkout.holds(name) or not _needs(statement, name):
            continue
        removal = removal_of(name)
        never_seen = name in absent and not elsewhere and _looks_real(statement, name)
        if not (removal or never_seen) or checkout.ignores(name):
            continue
        date, moved = removal or (None, None)
        fate = f"was moved to {moved}" if moved else "was deleted" if date else "is not in the project"
        why = f"It names {name}, which {fate}{f' on {date.astimezone():%Y-%m-%d}' if date else ''}."
        proposal = _renamed(statement, name, moved) if moved else without_mention(statement, name)
        findings.append(AuditFinding("outdated", statement.text, why, statement=statement, proposal=proposal))
    remark = (
        f"{len(absent)} of the {len(source_files)} source files that the instructions name are not in this folder. "
        "It may be a partial checkout, so a file counts as gone only if git saw it go."
    )
    return [*findings, *_gone_scripts(checkout, statements)], [remark] * elsewhere


def commands_named(statement: Statement) -> list[str]:
    if statement.form == "shell":
        return list(filter(None, [re.split(r"(?:^|\s)#", statement.source.removeprefix("$ "))[0].strip()]))
    return [span.strip() for span in CODE_SPAN.findall(statement.source)]


def without_mention(statement: Statement, name: str) -> str:
    """The statement's other sentences, where it is prose."""
    kept = [sentence for sentence in sentences(statement.source) if name not in sentence]
    return " ".join(kept) if statement.form == "prose" else ""


def _paths_in(statement: Statement) -> Iterator[str]:
    words = [word for command in commands_named(statement) for word in command.split()]
    if statement.form != "shell":
        words += _LINK.findall(statement.source) + _BARE_FILE.findall(CODE_SPAN.sub("", statement.source))
    for word in words:
        found = _PATH.fullmatch(word)
        if found and ".." not in found["name"] and re.search(r"\w/|\w\.[a-z]{1,5}$", found["name"] + found["slash"]):
            yield found["name"]


def _needs(statement: Statement, name: str) -> bool:
    around = [sentence for sentence in sentences(statement.source) if name in sentence]
    return not _NEED_NOT_EXIST.search(CODE_SPAN.sub("", " ".join([statement.lead_in, *around]).replace(name, "")))


def _looks_real(statement: Statement, name: str) -> bool:
    """Whether the name looks like a real file, for one that git never had.

    One that is handed to a command, rather than run, is mostly an example.
    """
    for words in (command.split() for command in commands_named(statement)):
        if any(name in word and not _RUNS.fullmatch(before) for before, word in pairwise(words)):
            return False
    is_output = name.startswith(".") or _OUTPUT_FOLDERS.intersection(name.split("/"))
    return "/" in name and not (is_output or _MADE_UP.search(name))


def _renamed(statement: Statement, old: str, new: str) -> str:
    return re.sub(rf"(?<![\w-]){re.escape(old)}(?![\w-])", lambda _: new, statement.source)


def _gone_scripts(checkout: Checkout, statements: Sequence[Statement]) -> Iterator[AuditFinding]:
    @cache
    def manifests(program: str) -> dict[str, str]:
        patterns, texts = _MANIFESTS.get(program, ("package.json",)), {}
        for name in checkout.files:
            if any(fnmatch(PurePosixPath(name).name, pattern) for pattern in patterns):
                with suppress(OSError):
                    texts[name] = (checkout.root / name).read_text("utf-8", "replace")
        return texts

    for statement in statements:
        for found in (found for command in commands_named(statement) for found in _SCRIPT.finditer(command)):
            name, defined = found["name"], manifests(found["runner"].split()[0])
            # A task can be a file of its own, and a runner also starts the programs of packages.
            is_file = checkout.holds(name.replace(":", "/")) or checkout.holds(f"node_modules/.bin/{name}")
            if is_file or not defined or not _needs(statement, name):
                continue
            if not any(_defines(text, name) for text in defined.values()):
                why = f"It names `{found['runner']} {name}`, and {min(defined, key=len)} has no `{name}`."
                proposal = without_mention(statement, f"{found['runner']} {name}")
                yield AuditFinding("outdated", statement.text, why, statement=statement, proposal=proposal)


def _defines(manifest: str, name: str) -> bool:
    patterns = (rule.replace("%", "*") for rule in _PATTERN_RULE.findall(manifest))
    return bool(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", manifest)) or any(
        fnmatch(name, pattern) for pattern in patterns
    )


# Finds the lines that tell the agent to run a command which keeps failing.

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


def failing_findings(db: Database, project: str, statements: Sequence[Statement]) -> Iterator[AuditFinding]:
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
            yield AuditFinding(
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


def _sighting(failure: Row) -> DatedQuote:
    quote = f"{shortened(failure['command'], 80)} → {failure['error_line']}"
    return DatedQuote(failure["session_id"], failure["result_turn_id"], failure["ts"], "tool", quote)


def _proposal(statement: Statement, command: str, failures: Sequence[Row]) -> str | None:
    """A replacement for the line, taken only from a later call that did the same job."""
    for failure in reversed(failures):
        if failure["verified"] and failure["remedy"] == "changed":
            if failure["command"] == command:
                return statement.source.replace(command, failure["worked_next"])
            if _prefix_dropped(command, failure) and statement.form == "prose":
                program = failure["worked_next"].split()[0]
                return f"{statement.source} Run `{program}` without it: `{command} {program}` fails."
    return None
