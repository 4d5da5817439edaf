"""Finds the lines that name a file or a script which the project no longer has. In doubt, it is still there."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from functools import cache
from itertools import pairwise
from pathlib import PurePosixPath

from harvest_assets.curate.audit.findings import Finding
from harvest_assets.curate.checkout import Checkout
from harvest_assets.curate.statements import Statement, sentences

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


def gone_findings(checkout: Checkout, statements: Sequence[Statement]) -> tuple[list[Finding], list[str]]:
    """The findings, and remarks on what could not be judged."""
    named = [(statement, name) for statement in statements for name in dict.fromkeys(_paths_in(statement))]
    source_files = {name for _, name in named if _SOURCE_FILE.fullmatch(name)}
    absent = {name for name in source_files if not checkout.holds(name)}
    # A sparse checkout, or instructions about another repository. Then only git's word counts.
    elsewhere = len(source_files) >= _ENOUGH_TO_TELL and 2 * len(absent) > len(source_files)
    removal_of, findings = cache(checkout.removal), list[Finding]()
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
        findings.append(Finding("outdated", statement.text, why, statement=statement, proposal=proposal))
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
    """Its other sentences, where it is prose."""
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
    """Of a file that git never had. One that is handed to a command, rather than run, is mostly an example."""
    for words in (command.split() for command in commands_named(statement)):
        if any(name in word and not _RUNS.fullmatch(before) for before, word in pairwise(words)):
            return False
    is_output = name.startswith(".") or _OUTPUT_FOLDERS.intersection(name.split("/"))
    return "/" in name and not (is_output or _MADE_UP.search(name))


def _renamed(statement: Statement, old: str, new: str) -> str:
    return re.sub(rf"(?<![\w-]){re.escape(old)}(?![\w-])", lambda _: new, statement.source)


def _gone_scripts(checkout: Checkout, statements: Sequence[Statement]) -> Iterator[Finding]:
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
                yield Finding("outdated", statement.text, why, statement=statement, proposal=proposal)


def _defines(manifest: str, name: str) -> bool:
    patterns = (rule.replace("%", "*") for rule in _PATTERN_RULE.findall(manifest))
    return bool(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", manifest)) or any(
        fnmatch(name, pattern) for pattern in patterns
    )
