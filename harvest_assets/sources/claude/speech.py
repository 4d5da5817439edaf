"""What Claude Code's flags say of a speaker, and the person's words inside tool results."""

import re
from typing import Any

from harvest_assets.sources.events import Outcome, TurnKind
from harvest_assets.sources.speech import Speech, slash_command, speech_in, split_answer
from harvest_assets.sources.values import mapping_of, text_of, texts_of, without_tag

_REJECTED = ("The user doesn't want to proceed", "The user doesn't want to take this action")
_REJECTION_WORDS = "the user said:\n"
_REJECTION_FOOTER = "\n\nNote: The user's next message may contain"
_CANNED_REJECTION = "The user wants to clarify these questions"
_CANCELLED = re.compile(
    r"<tool_use_error>(?:Sibling tool call errored|Cancelled: parallel)|(?:Exit code \d+\n)?\[Request interrupted by"
)
_ANSWERED = ("User has answered your questions", "Your questions have been answered", "The user answered:")
_NOTHING = Speech("harness", "notice", "")


def speeches_in(block: str, typed_as: TurnKind, flags: dict[str, Any]) -> list[Speech]:
    """Who is speaking in one text block of the user role. A speech's place in the list is part of its turn's key."""
    text = without_tag(block, "system-reminder").strip()
    if not text:
        return [Speech("harness", "notice", block.strip())] if block.strip() else []
    if kind := _flagged_kind(flags):
        return [Speech("harness", kind, text)]
    speech = speech_in(text, typed_as)
    if text.startswith("<") and (command := slash_command(text)) and command[1]:
        return [Speech("harness", "notice", command[0], "command") if speech.speaker == "human" else _NOTHING, speech]
    return [speech]


def _flagged_kind(flags: dict[str, Any]) -> TurnKind | None:
    if flags.get("isCompactSummary"):
        return "compaction"
    if flags.get("scheduledTaskId") or flags.get("turnOrigin") == "scheduled":
        return "scheduled"
    origin = mapping_of(flags.get("origin")).get("kind")
    is_notice = flags.get("isMeta") or origin not in (None, "human") or flags.get("promptSource") == "system"
    return "notice" if is_notice else None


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


def result_in(output: str, detail: dict[str, Any]) -> list[Speech]:
    """A tool's result, and then what the person wrote in reply to `AskUserQuestion`."""
    written, chose = [], False
    if output.startswith(_ANSWERED):
        questions = {question["question"]: question for question in detail.get("questions", ())}
        for asked, answer in mapping_of(detail.get("answers")).items():
            question = questions.get(asked, {})
            words, picked = split_answer(", ".join(texts_of(answer)), question)
            notes = text_of(mapping_of(mapping_of(detail.get("annotations")).get(asked)).get("notes")).strip()
            written += [Speech("human", "answer", each) for each in dict.fromkeys([words, notes]) if each]
            chose |= picked
    return [Speech("tool", "tool_result", output, "choice" if chose else None), *written]
