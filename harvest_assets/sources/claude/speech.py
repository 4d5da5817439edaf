"""Most text in the user role is not the person's, and some of the person's is inside tool results."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from harvest_assets.sources.events import Outcome, Speaker, TurnKind
from harvest_assets.sources.values import inside_tag, mapping_of, text_of, texts_of, without_tag

# How the harness's own blocks start, in the user role and with no flag.
_MARKERS: dict[TurnKind, tuple[str, ...]] = {
    "interruption": ("[Request interrupted by user",),
    "compaction": ("This session is being continued from a previous conversation",),
    "shell": ("<bash-input>", "<bash-stdout>", "<bash-stderr>"),
    "delegation": ("<teammate-message", "Implement the following plan:"),
    "notice": (
        "<local-command-", "<ide_opened_file>", "<ide_selection>", "<ide_diagnostics>", "<user-prompt-submit-hook>",
        "<session-start-hook>", "Operation stopped by hook:", "Stop hook feedback:", "Base directory for this skill:",
        "Caveat: The messages below",
    ),
}  # fmt: skip
_TASK_NOTIFICATIONS = ("<task-notification>", '{"task_id":')
_COMMAND_TAGS = ("<command-name>", "<command-message>")

_REJECTED = ("The user doesn't want to proceed", "The user doesn't want to take this action")
_REJECTION_WORDS = "the user said:\n"
_REJECTION_FOOTER = "\n\nNote: The user's next message may contain"
_CANNED_REJECTION = "The user wants to clarify these questions"
_CANCELLED = re.compile(
    r"<tool_use_error>(?:Sibling tool call errored|Cancelled: parallel)|(?:Exit code \d+\n)?\[Request interrupted by"
)
_ANSWERED = ("User has answered your questions", "Your questions have been answered")


class Speech(NamedTuple):
    speaker: Speaker
    kind: TurnKind
    text: str


def speeches_in(block: str, typed_as: TurnKind, flags: dict[str, Any]) -> list[Speech]:
    """Who is speaking in one text block of the user role."""
    text = without_tag(block, "system-reminder").strip()
    if not text:
        return [Speech("harness", "notice", block.strip())] if block.strip() else []
    if kind := _harness_kind(text, flags):
        return [Speech("harness", kind, text)]
    if text.startswith(_COMMAND_TAGS):
        command = Speech("harness", "notice", inside_tag(text, "command-name") or text)
        arguments = inside_tag(text, "command-args")
        return [command, Speech("human", typed_as, arguments)] if arguments else [command]
    return [Speech("human", typed_as, text)]


def _harness_kind(text: str, flags: dict[str, Any]) -> TurnKind | None:
    origin = mapping_of(flags.get("origin")).get("kind")
    if flags.get("isCompactSummary"):
        return "compaction"
    if flags.get("isMeta") or origin not in (None, "human") or flags.get("promptSource") == "system":
        return "notice"
    if origin is None and text.startswith(_TASK_NOTIFICATIONS):
        return "notice"
    return next((kind for kind, markers in _MARKERS.items() if text.startswith(markers)), None)


def outcome_of_error(error: str) -> Outcome:
    if error.startswith(_REJECTED):
        return "rejected"
    return "cancelled" if _CANCELLED.match(error) else "failed"


def rejection_in(output: str) -> list[Speech]:
    refusal, _, rest = output.partition(_REJECTION_WORDS)
    words = rest.partition(_REJECTION_FOOTER)[0].strip()
    result = Speech("tool", "tool_result", refusal.partition(" (eg.")[0].strip())
    if words and not words.startswith(_CANNED_REJECTION):
        return [result, Speech("human", "rejection", words)]
    return [result, Speech("harness", "interruption", "[Tool call rejected by user]")]


def answers_in(output: str, result: dict[str, Any]) -> Iterator[Speech]:
    """What the person wrote in reply to `AskUserQuestion`."""
    if not output.startswith(_ANSWERED):
        return
    questions = {question["question"]: question for question in result.get("questions", ())}
    for asked, answer in mapping_of(result.get("answers")).items():
        written = _without_labels(", ".join(texts_of(answer)), questions.get(asked, {}))
        notes = text_of(mapping_of(mapping_of(result.get("annotations")).get(asked)).get("notes")).strip()
        yield from (Speech("human", "answer", words) for words in dict.fromkeys([written, notes]) if words)


def _without_labels(answer: str, question: dict[str, Any]) -> str:
    """An option's label was chosen, not written. Several choices are joined by commas, which a label may hold too."""
    written = f", {answer}, "
    for label in sorted((option["label"] for option in question.get("options", ())), key=len, reverse=True):
        if question.get("multiSelect") or label == answer:
            written = written.replace(f", {label}, ", ", ", 1)
    return written[2:-2].strip()
