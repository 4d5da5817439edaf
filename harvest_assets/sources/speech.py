"""Who is speaking in the user role, as far as the text tells.

One list serves every source, because apps drive several agents, and agents import each other's sessions.
"""

import re
from typing import Any, NamedTuple

from harvest_assets.sources.events import Action, Speaker, TurnKind
from harvest_assets.sources.jsonl import json_value
from harvest_assets.sources.values import inside_tag, mapping_of, string_of, texts_of

# Takes off what an editor, an app or a hook put around the words that a person typed.

# People type tags too (`<task>`, `<my-button>`), so an app's is known by its name or by a telling word in it.
_APPS_TAG = re.compile(
    r"""(?: system | ide | external | codex | cursor | conductor | attached | uploaded ) [-_] [\w-]+
      | [\w-]+ [-_] (?: context | instructions? | reminders? | hook | metadata | memory | skills?
                      | selection | preferences | profile )
      | timestamp | current_datetime | reminder | environment_details | additional_data | user_info | git_status
      | open_and_recently_viewed_files | image_files | dynamic_tools | recommended_plugins | local-command-caveat
      | launch-selected-element""",
    re.VERBOSE | re.IGNORECASE,
)
_OPENING = re.compile(r"\s*<([A-Za-z][\w-]{0,60})(?:\s[^<>]{0,1000}?)?(/?)>")
_CLOSING = re.compile(r"</([A-Za-z][\w-]{0,60})>\Z")
_LONGEST_CLOSING = 64
_PASTE_TAG = re.compile(r"\n?<(/?)pasted_content(?: [^<>\n]{0,100})?>\n?")
# Apps that drive an agent add these sentences to the end of each prompt.
_APPENDED = ("\n\nBased on this message, call functions.happy__change_title",)

# Codex's editors put sections of context first, and the typed words under a last heading.
_REQUEST = re.compile(r"^#{1,2} My request(?: for Codex)?:", re.MULTILINE)
_SECTIONS = (
    "# Files mentioned by the user:", "# Files pasted by the user:", "# Applications mentioned by the user:",
    "# Context from my IDE setup:", "# Diff comments:", "# Browser comments:", "# Response annotations:",
    "# Failing PR checks:", "# Pull request merge conflict:", "# MCP app context:", "# Chrome tabs:",
    "The attached pasted text file(s) contain the user's request.",
)  # fmt: skip
# After these sections, the request is a button's too.
_BUTTONS = ("## Code review guidelines:", "## Pull request fix:", "## Pull request merge task:", "## Auto resolve")
_COMMENT = re.compile(r"^Comment:\n((?:(?!#{1,2} ).*\n?)*+)", re.MULTILINE)
_REVIEWERS_COMMENT = re.compile(r"\[P\d\]")  # The model's review findings are attached in the same form.


def typed_part(prompt: str) -> str:
    """The prompt without its wrappers. Empty if it has nothing else."""
    text = without_apps_tags(prompt)
    if text.startswith(_SECTIONS) or (text.startswith("#") and _REQUEST.search(text)):
        text = "" if text.startswith(_BUTTONS) else _from_sections(text)
    for sentence in _APPENDED:
        text = text.partition(sentence)[0]
    # A paste stays in the turn, between plain tags on lines of their own, which tells it from the typing around it.
    return _PASTE_TAG.sub(r"\n<\1pasted_content>\n", text).strip()


def without_apps_tags(text: str) -> str:
    """Drops the tagged blocks that open or end the text. A tag within a sentence, or never closed, was typed."""
    start, end = 0, len(text.rstrip())
    while (tag := _OPENING.match(text, start)) and _APPS_TAG.fullmatch(tag[1]):
        closing = "" if tag[2] else f"</{tag[1]}>"
        if (closed := text.find(closing, tag.end())) < 0:
            break
        start = closed + len(closing)
    while (tag := _CLOSING.search(text, max(start, end - _LONGEST_CLOSING), end)) and _APPS_TAG.fullmatch(tag[1]):
        if (end_of_words := text.rfind(f"\n<{tag[1]}", start, end)) < 0:
            break
        end = end_of_words
        while end > start and text[end - 1].isspace():
            end -= 1
    return text[start:end].strip()


def _from_sections(text: str) -> str:
    """The comments that the person left on a diff, a page or a reply, and then the request."""
    *sections, request = _REQUEST.split(text) if _REQUEST.search(text) else (text, "")
    context = "".join(sections)
    has_comments = "# Diff comments:" in context or "# Browser comments:" in context
    comments = [found.strip() for found in _COMMENT.findall(context)] if has_comments else []
    annotations = json_value(inside_tag(context, "response-annotations"))
    notes = [mapping_of(each).get("annotation") for each in annotations] if isinstance(annotations, list) else []
    typed = [*(each for each in comments if not _REVIEWERS_COMMENT.match(each)), *notes, request.strip()]
    return "\n\n".join(filter(None, map(string_of, typed)))


# How the messages start that nobody typed: the harness's own, and those that a button sends.
_STARTS: dict[TurnKind, tuple[str, ...]] = {
    "interruption": ("[Request interrupted by user",),
    "compaction": ("This session is being continued from a previous conversation",),
    "shell": ("<bash-input>", "<bash-stdout>", "<bash-stderr>", "<user_shell_command>"),
    "scheduled": ("<scheduled-task", "<heartbeat>", "<<autonomous-loop", "[SCHEDULED TASK", "[Scheduled prompt"),
    "delegation": (
        "<teammate-message", "<agent-message", "<cross-session-message", "<codex_delegation", "<fork-boilerplate",
        "Another Claude session sent a message", "Implement the following plan:", "PLEASE IMPLEMENT THIS PLAN:",
        "A previous agent produced the plan below", "You are the forked subagent", "[Workflow harness",
        "The following is the Codex agent history",
    ),
    "notice": (
        # Claude Code and its apps
        "<local-command-", "<create-pr-command", '{"task_id":', "Operation stopped by hook:", "Stop hook feedback:",
        "Base directory for this skill:", "Caveat: The messages below", "[SYSTEM NOTIFICATION", "[SYSTEM DIRECTIVE",
        "I hit my usage limit while you were working", "The app was quit while you were working", "[User dismissed",
        "Please analyze this codebase and create a CLAUDE.md file", "[external_agent_tool_result",
        # Codex
        "<turn_aborted>", "<hook_prompt", "<user_action>", "<skill>", "# AGENTS.md instructions",
        "Review the current code changes (staged", "Review the code changes against the base branch",
        "Review the code changes introduced by commit", "Generate a file named AGENTS.md that serves as",
        "Continue working toward the active thread goal",
        # Cursor
        "Briefly inform the user about the task result", "Perform any necessary follow-up actions",
        "Execute the selected diff-tab", "The above subagent result is already visible to the user",
        "The beginning of the above subagent result is already visible",
        "Issue reproduced, please proceed", "The issue has been fixed. Please clean up the instrumentation",
        # Gemini CLI
        "You are an AI agent that brings the power of Gemini", "System: Please continue", "System: Potential loop",
        "Background execution update:",
        # OpenCode and Copilot CLI
        "Create or update `AGENTS.md` for this repository", "Please analyze this codebase and create an AGENTS.md",
        "Analyze this codebase and create a .github/copilot-instructions.md",
    ),
}  # fmt: skip
_WHOLE_NOTICES = frozenset({
    "Implement the plan.", "Continue from where you left off.", "(no option selected)", "(notes only)",
    "[No preference]",
})  # fmt: skip
_NOTICE = re.compile(
    # An event that woke the agent. Without a closing tag, an attribute or a line break, the tag was only mentioned.
    r"<([\w-]{1,40}[-_](?:event|notification))(?: [^<>]{0,1000}>|>[\n<]|>.*?</\1>)"
    # Cursor's buttons for a plan put its title first.
    r"|(?:[^\n]{0,300}\n\n)?Implement the (?:plan as specified, it"
    r"|following to-dos from the plan \(the plan) is attached",
    re.DOTALL,
)
_AUTOMATION = re.compile(r"Automation: [^\n]*\nAutomation ID: ")
_FIRST_CHARS = 100_000

_COMMAND_TAGS = ("<command-name>", "<command-message>")
_PLAIN_COMMAND = re.compile(r"(/[a-z][\w:-]*)(?:\s+(.*))?", re.DOTALL)
# What follows these steers one summary or one job, and is not said to the agent.
_STEERING = frozenset({"/compact", "/compress", "/summarize", "/loop", "/schedule", "/every"})
_SETTINGS = frozenset({
    "/add-dir", "/bug", "/clear", "/config", "/effort", "/export", "/feedback", "/mcp", "/model", "/output-style",
    "/permissions", "/plugin", "/rename", "/resume", "/statusline", "/theme",
})  # fmt: skip
_WORD = re.compile(r"(?<!\S)[A-Za-z']+[.,:;!?]*(?!\S)")


class Speech(NamedTuple):
    speaker: Speaker
    kind: TurnKind
    text: str
    action: Action | None = None


def speech_in(message: str, typed_as: TurnKind) -> Speech:
    """The person's words in a message of the user role, or else what the message is."""
    message = message.strip()
    typed = typed_part(message)
    if not typed:
        return Speech("harness", "notice", message)
    if kind := _harness_kind(typed):
        ran = typed.startswith(("<bash-input>", "<user_shell_command>"))
        return Speech("harness", kind, (ran and inside_tag(typed, "bash-input")) or typed, "shell" if ran else None)
    if command := slash_command(typed):
        name, arguments = command
        if name in _STEERING or name in _SETTINGS or not _is_prose(arguments):
            return Speech("harness", "notice", f"{name} {arguments}".strip(), "command")
        typed = arguments
    return Speech("human", typed_as, typed)


def slash_command(text: str) -> tuple[str, str] | None:
    """Its name and arguments. Without tags to prove it, "/login needs a test" is a prompt about a route."""
    if text.startswith(_COMMAND_TAGS):
        name = inside_tag(text, "command-name") or inside_tag(text, "command-message") or ""
        return f"/{name.removeprefix('/')}", inside_tag(text, "command-args") or ""
    if (plain := _PLAIN_COMMAND.fullmatch(text)) and (plain[1] in _STEERING or not _is_prose(plain[2] or "")):
        return plain[1], plain[2] or ""
    return None


def labels_of(question: object) -> list[str]:
    """The options that a question to the person offers."""
    options = mapping_of(question).get("options")
    return texts_of([mapping_of(each).get("label", each) for each in options] if isinstance(options, list) else None)


def split_answer(answer: str, question: dict[str, Any]) -> tuple[str, bool]:
    """What the person wrote in answer to a question, and whether they picked an option.

    Several picks are joined by commas, which a label may hold too.
    """
    written = f", {answer}, "
    for label in sorted(labels_of(question), key=len, reverse=True):
        if question.get("multiSelect") or label == answer:
            written = written.replace(f", {label}, ", ", ", 1)
    return written[2:-2].strip(), written != f", {answer}, "


def _harness_kind(text: str) -> TurnKind | None:
    if text in _WHOLE_NOTICES or _NOTICE.match(text, 0, _FIRST_CHARS):
        return "notice"
    if _AUTOMATION.match(text):
        return "scheduled"
    return next((kind for kind, starts in _STARTS.items() if text.startswith(starts)), None)


def _is_prose(arguments: str) -> bool:
    """`patch` and `167 --fix` are values. Some scripts have no spaces to count words by."""
    return not arguments.isascii() or len(_WORD.findall(arguments, 0, _FIRST_CHARS)) >= 2
