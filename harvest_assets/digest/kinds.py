"""What each kind of occurrence means, and what to do about it. `{}` stands for its subject."""

from dataclasses import dataclass

from harvest_assets.digest.model import Category, Destination, Level


@dataclass(frozen=True)
class Kind:
    category: Category
    severity: Level
    destination: Destination
    minimum: int  # Fewer occurrences in a day are ordinary, unless they recur across sessions.
    title: str  # `{quote}` is its first evidence, and `{action}` what failed there.
    impact: str  # `{minutes}` and `{tokens}` stand for the sum of its amounts.
    next_step: str = ""  # For when history shows no fix. By default, to teach the lesson.
    lesson: str | None = None  # For what is no failure: those have their lessons in `extract.failure_text`.
    needs_approval: bool = False
    from_absence: bool = False


# fmt: off
KINDS = {
    "missing-command": Kind(
        "auth-env", "medium", "knowledge", 1, "`{}` is not on the agent's PATH",
        "Each session finds this out again.", "Install `{}`, or tell the agent what to run instead.",
        needs_approval=True),
    "missing-module": Kind(
        "doc-gap", "medium", "knowledge", 1, "The module `{}` cannot be imported",
        "Commands fail until the agent finds the right environment.", "Tell the agent which environment has `{}`."),
    "import-error": Kind(
        "doc-gap", "low", "code-investigation", 10, "`{action}` cannot import the project's own code: `{quote}`",
        "No test runs until it can.", "Check whether the code is missing, or the command lacks a path."),
    "missing-script": Kind("doc-gap", "low", "knowledge", 2, "There is no script `{}`", "Nothing is run."),
    "missing-variable": Kind("auth-env", "medium", "knowledge", 1, "`{action}` needs `{}`", "Nothing is run."),
    "wrong-installer": Kind(
        "doc-gap", "medium", "knowledge", 1, "`{action}` cannot install here: `{quote}`", "Nothing is installed."),
    "wrong-version": Kind(
        "auth-env", "medium", "knowledge", 1, "`{action}` meets the wrong version of a tool: `{quote}`",
        "Nothing is run."),
    "unknown-option": Kind(
        "doc-gap", "low", "knowledge", 2, "An option that does not exist: `{}`",
        "The agent assumes another version of the tool."),
    "unmatched-glob": Kind(
        "doc-gap", "low", "knowledge", 2, "zsh stops at globs that match nothing", "The command never runs."),
    "wrong-folder": Kind(
        "doc-gap", "low", "knowledge", 2, "Commands run from the wrong folder",
        "Each costs a call, and another to find the way back."),
    "missing-path": Kind(
        "doc-gap", "low", "knowledge", 3, "The agent looks for `{}`, which does not exist",
        "Something leads it to a path that is gone.", "Search the project's instructions for that path."),
    "ignored-path": Kind(
        "doc-gap", "low", "knowledge", 2, "The agent tries to commit `{}`, which git ignores", "The commit fails."),
    "unformatted": Kind(
        "process-improvement", "low", "knowledge", 2, "`{action}` fails on formatting",
        "The check has to run twice."),
    "lint-rule": Kind(
        "process-improvement", "low", "knowledge", 3, "The agent's code breaks the lint rule `{}`",
        "Each costs an edit and another run."),
    "commit-hook": Kind(
        "process-improvement", "low", "knowledge", 2, "The commit hook refuses commits",
        "Each commit has to be made again."),
    "authentication": Kind(
        "auth-env", "high", "knowledge", 1, "`{action}` is refused access: `{quote}`",
        "The agent cannot get past this without you.",
        "Check the login or token that `{}` uses.", needs_approval=True),
    "model-login": Kind(
        "auth-env", "high", "knowledge", 1, "The model service refuses the agent's login",
        "The agent cannot work at all.", "Log the agent in again, or renew its key.", needs_approval=True),
    "permission": Kind(
        "auth-env", "medium", "knowledge", 1, "The agent is not permitted to use `{}`",
        "It works around that, or asks to run outside its sandbox.",
        "Allow `{}`, or tell the agent what to use instead.", needs_approval=True),
    "no-network": Kind(
        "auth-env", "medium", "knowledge", 2, "Commands cannot reach the network",
        "Downloads and API calls fail before the agent tries another way.",
        "Allow those hosts in the agent's sandbox, or tell it to ask for network access first.", needs_approval=True),
    "no-ports": Kind(
        "auth-env", "medium", "knowledge", 1, "`{action}` may not listen on a port",
        "Whatever starts a server fails in the sandbox.", needs_approval=True),
    "no-service": Kind(
        "auth-env", "medium", "knowledge", 2, "`{action}` cannot reach a service: `{quote}`",
        "The agent has to find out what to start."),
    "port-in-use": Kind(
        "auth-env", "low", "knowledge", 2, "`{action}` finds its port in use", "The server does not start."),
    "no-memory": Kind("auth-env", "medium", "knowledge", 1, "`{action}` runs out of memory", "Its work is lost."),
    "blocked": Kind(
        "auth-env", "low", "knowledge", 2, "A policy or hook blocks `{action}`",
        "The agent attempts what it may not do.",
        "If the block is right, tell the agent the rule. If not, allow the command.", needs_approval=True),
    "edit-mismatch": Kind(
        "tool-failure", "low", "knowledge", 5, "Edits do not match the file",
        "Each costs a fresh read and a second edit."),
    "malformed-patch": Kind(
        "tool-failure", "low", "knowledge", 3, "The agent writes malformed patches", "Each patch is written twice."),
    "slip": Kind(
        "tool-failure", "low", "no-action", 5, "The agent misuses a tool: `{}`",
        "The agent corrects this by itself.", "None."),
    "unread-file": Kind(
        "tool-failure", "low", "no-action", 5, "Edits came before the file was read",
        "The agent corrects this by itself.", "None."),
    "failure": Kind(
        "tool-failure", "medium", "code-investigation", 2, "`{action}` keeps failing: `{quote}`",
        "The same error came back.", "Open the first occurrence, and see whether the call or the tool is at fault."),
    "crash": Kind(
        "bug-candidate", "medium", "issue-draft", 2, "`{action}` keeps crashing: `{quote}`",
        "A program died outside a test run.", "Run it again, and file an issue if it still crashes.",
        needs_approval=True),
    "retry-loop": Kind(
        "process-improvement", "medium", "knowledge", 3, "`{}` is retried unchanged",
        "The same call met the same error, with nothing changed in between.",
        "Tell the agent what to do when `{}` fails.",
        "When `{}` fails twice in the same way, change something or ask before trying again."),
    "recipe": Kind(
        "missing-skill", "low", "skill", 3, "Sessions keep spelling out `{}`",
        "Each session has to work the steps out.", "Make it a script or a skill.",
        "The usual sequence here is `{}`."),
    "timeout": Kind(
        "latency", "medium", "knowledge", 2, "`{action}` times out",
        "The agent waits out the limit and gets nothing."),
    "slow-call": Kind(
        "latency", "low", "code-investigation", 3, "`{}` is slow",
        "The agent waited {minutes} for it.", "Give the agent a narrower or cached form of `{}`."),
    "rate-limit": Kind(
        "latency", "low", "no-action", 1, "The model service limited the rate",
        "The agent waits and retries.", "None."),
    "model-service": Kind(
        "tool-failure", "low", "no-action", 2, "The model service failed",
        "The agent waits and retries.", "None."),
    "runtime-error": Kind(
        "daemon-lifecycle", "medium", "code-investigation", 1, "The agent's runtime failed: `{quote}`",
        "Work may have stopped or been lost.", "Read the agent's log around the first occurrence."),
    "compaction": Kind(
        "context-pressure", "low", "knowledge", 2, "The context filled up and was compacted",
        "Each compaction drops detail, such as what you asked for earlier.",
        "Start a new session for each task, and keep standing rules in the instructions file."),
    "context-overflow": Kind(
        "context-pressure", "medium", "knowledge", 1, "A request outgrew the model's context",
        "The turn was lost.", "Compact earlier, or start a new session."),
    "huge-output": Kind(
        "context-pressure", "low", "knowledge", 2, "Huge outputs from `{}`",
        "They took about {tokens} tokens of context.", "Tell the agent to ask for only the part that it needs.",
        "The whole of `{}` floods the context: search it, or ask for a range."),
    "rejection": Kind(
        "process-improvement", "low", "knowledge", 3, "You refused `{}` calls",
        "You had to step in each time."),
    "interruption": Kind(
        "process-improvement", "low", "knowledge", 3, "You interrupted the agent",
        "You had to step in each time."),
    "silent-failure": Kind(
        "observability-gap", "low", "observability-improvement", 2, "`{}` fails without a word",
        "The agent has to guess what went wrong.", "Make `{}` print why it fails."),
    "no-result": Kind(
        "observability-gap", "low", "observability-improvement", 3, "Calls to `{}` have no recorded result",
        "Their failures cannot be seen.", "Check whether the agent was killed or does not log these results.",
        from_absence=True),
    "format-drift": Kind(
        "observability-gap", "medium", "observability-improvement", 1, "Records of `{}` are not understood",
        "Its format may have changed, so lessons may be missed.",
        "Upgrade Harvest, or report the output of `harvest doctor --report`."),
}
# fmt: on
