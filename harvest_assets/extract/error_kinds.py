"""The ways in which programs word the failures that say something about a project's set-up."""

import re
from dataclasses import dataclass
from functools import cached_property


@dataclass
class ErrorKind:
    name: str
    wordings: tuple[str, ...]  # Each matches one line. Of their groups, one at most captures the subject.
    in_reports: bool  # False where a failing test may well print the same words.

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """The regular expression, compiled on first use, which most runs of a hook never reach."""
        return re.compile("|".join(self.wordings), re.IGNORECASE)


def _kind(name: str, *patterns: str, in_reports: bool = True) -> ErrorKind:
    return ErrorKind(name, patterns, in_reports)


_QUOTE = "[`'\"‘’]"

# The most telling come first.
# fmt: off
KINDS = (
    _kind("blocked",
          r"Permission (?:for this action|to use .*) (?:was|has been) denied", r"action was rejected due to",
          r"patch rejected|blocked by (?:policy|(?:a |the )?hook)", r"PreToolUse:\w+ (?:hook|denied)"),
    _kind("missing-command",
          r"command not found: ([\w.+-]+)", r"(?<![\w.+-])([\w.+-]+): command not found$",
          r"sh: \d+: ([\w.+-]+): not found",
          r"'([\w.+-]+)' is not recognized as", r'"([\w.+-]+)": executable file not found',
          r'Command "([\w.+-]+)" not found', r"No version is set for (?:command|shim:) ([\w.+-]+)"),
    _kind("unmatched-glob", r"no matches found: "),
    _kind("no-network",
          r"error connecting to (?!localhost)|no such host|Could not resolve host|\b(?:ENOTFOUND|EAI_AGAIN)\b",
          r"Network is unreachable|Temporary failure in name resolution|nodename nor servname"),
    _kind("no-ports", r"\b(?:bind|listen)\b.*(?:operation not permitted|permission denied|EPERM|EACCES)"),
    _kind("permission",
          r"operation not permitted|permission denied(?! \(publickey|:?$)|read-only file system|\bEACCES\b",
          r": permission denied$"),
    # A dotted or relative name is the project's own code, often not written yet.
    _kind("missing-module",
          r"No module named '?(\w+)(?:'|$)", r"Cannot find (?:module|package|dependency) '([@\w][\w/-]*)'",
          r"cannot load such file -- ([\w/-]+)"),
    _kind("import-error", r"No module named '?(\w+)\.",
          r"(?-i:ModuleNotFoundError|ImportError)(?!.*No module named| while)",
          r"Cannot find module '[./]"),
    _kind("unknown-option",
          r"(?:unknown|unrecognized|invalid|illegal|no such|unexpected) (?:flag|option|argument|shorthand flag)s?"
          rf"(?: -- {_QUOTE}?(\w[\w-]*)|:? {_QUOTE}?(--?\w[\w-]*)|:? {_QUOTE}(\w[\w-]*){_QUOTE}(?: in -\w+)?$)",
          rf"(?:unknown|unrecognized|no such) (?:subcommand|command|JSON field):? {_QUOTE}([\w:-]+)",
          r"flag provided but not defined: (-[\w-]+)"),
    _kind("missing-script",
          rf"(?:Script not found|Missing script:|No rule to make target|no task(?: named)?) "
          rf"{_QUOTE}?([\w:-]+)(?![\w./])"),
    _kind("ignored-path", r"paths are ignored by one of your \.gitignore"),
    _kind("wrong-installer",
          r"(externally-managed-environment|EUNSUPPORTEDPROTOCOL|ERESOLVE)|project is configured to use (\w+)"),
    _kind("wrong-version",
          r"Unsupported (?:engine|class file major version)|compiled against a different Node"
          r"|requires a different Python",
          r"engine \"node\" is incompatible|go\.mod requires go|Your Ruby version is|invalid source release"),
    _kind("no-service",
          r"Cannot connect to the (Docker) daemon", r"ECONNREFUSED \S*:(\d+)",
          r"(?::|port )(\d{2,5})\b.{0,60}connection refused",
          r"Failed to connect to localhost port (\d+)",
          r"(?:cannot|could not|unable to) (?:open|connect to) (display)"),
    _kind("port-in-use", r"address already in use|\bEADDRINUSE\b|port \d+ is already (?:in use|allocated)"),
    _kind("missing-variable",
          r"(?-i:\b([A-Z]{2,}(?:_[A-Z\d]+)+))\W{0,2}(?: environment variable)? (?:is not set|must be set|is required)",
          r"(?:missing|required) env(?:ironment)? var(?:iable)?s?\W{1,3}(?-i:([A-Z][A-Z\d_]+))",
          r"Environment variable not found: (\w+)"),
    _kind("no-memory", r"heap out of memory|OutOfMemoryError"),
    _kind("authentication",
          r"(?:HTTP|status|code|error)\W{0,3}(?:code )?E?40[13]\b|\b40[13]\W{1,3}(?:Unauthorized"
          r"|Forbidden)|Bad credentials",
          r"not (?:logged in|authenticated)|authentication (?:failed|required)|Permission denied \(publickey",
          r"(?:token|credentials?|session) (?:has |have |is )?expired|invalid api.key|agent refused operation",
          r"could not read Username|Unable to locate credentials|auth login", in_reports=False),
    _kind("timeout", r"command timed out|timed out after \d", in_reports=False),
    _kind("wrong-folder",
          r"\bcd:.*no such file|cannot find main module|not a git repository|Could not read package\.json",
          r"could not find `Cargo\.toml`|ERR_PNPM_NO_(?:PKG|IMPORTER)_MANIFEST|no configuration file provided"),
    _kind("missing-path",
          r"pathspec '([^']+)' did not match", r"ambiguous argument '((?![^']*\.\.)[^']*/[^']*\.\w+)'",
          r"(?:Path|Directory) does not exist: (\S*[^\s.])", r"File does not exist", r"can't open file '([^']+)'",
          rf"(?<![^\s:'\"‘])([^\s:'\"‘’]+){_QUOTE}?: No such file",
          r"No such file or directory(?:: |, open )'?([^\s']+)",
          in_reports=False),
    _kind("unformatted",
          r"Formatter would have printed|Code style issues (?:found|were)|would (?:be )?reformat|need to be formatted",
          r"not (?:properly|correctly) formatted|incorrectly sorted|organizeImports|un-sorted or un-formatted",
          r"^Diff in \S+|prettier/prettier|files were modified by this hook|format violations"),
    _kind("lint-rule",
          r"\.go:\d+(?::\d+)?: .* \((?!typecheck)([a-z]{3,})\)$", r":\d+:\d+ (lint/\w+/\w+)", r"(clippy::\w+)",
          r"^\d+:\d+ +error .*  ((?:@?[\w-]+/)?[a-z]+(?:-[a-z]+)+)$", r"\.py:\d+:\d+: (?-i:([A-Z]{1,4}\d{3,4})) "),
)

# What an agent's own tools say when it misuses them.
TOOL_KINDS = (
    _kind("edit-mismatch",
          r"String to replace not found|Failed to find expected lines|could not find the string to replace",
          r"matches of the string to replace|Expected \d+ occurrences? but found",
          r"modified since read|unexpectedly modified"),
    _kind("malformed-patch", r"invalid (?:patch )?hunk|invalid patch:|here-document at line"),
    _kind("unread-file", r"File has not been read yet"),
    _kind("slip",
          r"(InputValidationError|EISDIR|exceeds maximum allowed|No changes to make|failed to parse function arguments"
          r"|stdin is closed|No task found|posix_spawn)"),
)
# fmt: on
