"""The form of an answer, and the ledger's record of it. A rule stays only with the lines that its packet held."""

import json
import re
import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ValidationError, ValidationInfo, ValidatorFunctionWrapHandler, field_validator

from harvest_assets.extract.protocol import Category, Confidence, Kind
from harvest_assets.models.cache import drop_entries
from harvest_assets.models.protocol import Request
from harvest_assets.reading.packets.packet import Packet, instructions, prompt_version
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger, transaction
from harvest_assets.store.lifecycle import Redact
from harvest_assets.store.phrases import plain
from harvest_assets.store.redaction import with_portable_paths

ANSWER_TOKENS = 8000  # Forty rules with their lines, and the model's thinking.
MOST_RULES = 200
LONGEST_TEXT = 700
_MOST_FINDINGS = 5  # In a `FindingsAnswer`.
_CITED = re.compile(r"[Lt]?(\d{1,6})(?:\s*[-–]\s*L?(\d{1,6}))?", re.IGNORECASE)
_FENCED = re.compile(r"\s*```(?:json)?\s*(.*)```\s*", re.DOTALL)
_RECORD_PACKET = """
INSERT INTO packets (packet_id, project, reading_round, request_key, extractor, model, prompt_version, lessons, written)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT DO UPDATE SET lessons = excluded.lessons, written = excluded.written
"""
_RECORD_RULE = """
INSERT INTO model_rules VALUES (NULL, :packet_id, :group_key, :learning_id, :written, :text, :kind, :category,
    :confidence, :files, :sessions, 0)
"""
_CITES = (
    "SELECT number FROM model_rules r JOIN model_rule_lines USING (rule_id) WHERE r.packet_id = ? AND group_key = ?"
)
_EARLIER_READINGS = """
DELETE FROM packet_lines WHERE turn_id IN (SELECT turn_id FROM packet_lines WHERE packet_id = :packet_id)
    AND (SELECT answered AND reading_round < :reading_round FROM packets p WHERE p.packet_id = packet_lines.packet_id)
"""
_PAID_FOR = "SELECT * FROM packets JOIN model_cache USING (request_key) WHERE NOT answered AND answer NOT NULL"
_SESSIONS_OF_GROUP = """
SELECT session_id FROM model_rules JOIN model_rule_lines USING (rule_id) JOIN packet_lines l
    ON (l.packet_id, l.number) = (model_rule_lines.packet_id, model_rule_lines.number)
JOIN transcripts USING (transcript_id) WHERE group_key = :id
UNION SELECT value FROM model_rules, json_each(sessions) WHERE group_key = :id
"""
_SESSIONS_OF_LESSON = "SELECT session_id FROM members WHERE learning_id = :id AND session_id NOT NULL"
_ROOTS = "SELECT ?1 UNION SELECT folder FROM joined_folders WHERE project = ?1"


# Limits on counts and lengths are checked afterwards: here, one overlong rule would void the whole answer.
class Rule(BaseModel):
    text: str
    lines: list[str]
    learning_id: str = ""
    written: str = ""
    kind: Kind = "rule"
    category: Category = "patterns"
    files: list[str] = []
    confidence: Confidence = "medium"

    @field_validator("lines", mode="before")
    @classmethod
    def _numbers_too(cls, lines: object) -> object:
        return [str(line) for line in lines] if isinstance(lines, list) else lines

    @field_validator("learning_id", "written", "kind", "category", "files", "confidence", mode="wrap")
    @classmethod
    def _or_default(cls, value: object, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
        """A null or an unknown word in an optional field must not cost the rule."""
        try:
            return validate(value)
        except ValidationError:
            return cls.model_fields[str(info.field_name)].default


class Answer(BaseModel):
    rules: list[Rule]


class AgentAnswer(Answer):
    packet: str
    model: str | None = None


class _Quote(BaseModel):
    turn_id: str
    quote: str


class _Finding(Rule):
    lines: list[str] = []
    quotes: list[_Quote]


class FindingsAnswer(BaseModel):
    """What earlier releases paid for, and what a batch of theirs may still bring."""

    findings: list[_Finding]


@dataclass
class Kept:
    rules: int = 0
    sightings: int = 0
    dropped: Counter[str] = field(default_factory=Counter)  # Rules by the columns of `packets`, and `lines`.


def request_for(model: str, packet: Packet, most_tokens: int = ANSWER_TOKENS) -> Request:
    return Request(model, instructions(), packet.text, Answer, most_tokens)


def schema_of(ledger: Ledger, request_key: str | None) -> type[BaseModel]:
    query = "SELECT 1 FROM packets WHERE request_key = ? AND packet_id LIKE 'excerpt-%'"
    return FindingsAnswer if ledger.execute(query, (request_key,)).fetchone() else Answer


def unfenced(reply: str) -> str:
    """Models like to put JSON in a code block."""
    return fenced[1] if (fenced := _FENCED.fullmatch(reply)) else reply


def record_packet(ledger: Ledger, packet: Packet, round_: str, extractor: str, model: str, key: str | None) -> None:
    shown = ([lesson.learning_id for lesson in packet.lessons], [rule.key for rule in packet.written])
    reader = (round_, key, extractor, model, prompt_version())
    lines = [(packet.packet_id, n, line.turn_id, line.transcript_id) for n, line in enumerate(packet.lines, 1)]
    with transaction(ledger):
        # The same lines can be unread again after a `forget`, and then the earlier answer has no rule left.
        ledger.execute("DELETE FROM packets WHERE packet_id = ? AND answered", (packet.packet_id,))
        ledger.execute(_RECORD_PACKET, (packet.packet_id, packet.project, *reader, *map(json.dumps, shown)))
        ledger.executemany("INSERT OR IGNORE INTO packet_lines VALUES (?, ?, ?, ?, 0)", lines)


def keep_paid_answers(ledger: Ledger, redact: Redact) -> None:
    """Moves each from the cache, where a call or a batch left it, to its rules."""
    with transaction(ledger):
        for packet in ledger.execute(f"{_PAID_FOR} ORDER BY packets.rowid").fetchall():
            answer = schema_of(ledger, packet["request_key"]).model_validate_json(packet["answer"])
            rules = answer.findings[:_MOST_FINDINGS] if isinstance(answer, FindingsAnswer) else vars(answer)["rules"]
            keep_rules(ledger, packet, rules, redact)
            drop_entries(ledger, [packet["request_key"]])


def keep_rules(ledger: Ledger, packet: sqlite3.Row, rules: Iterable[Rule], redact: Redact) -> Kept:
    """A second answer to a packet adds to the first. A reading in a new round replaces those before it."""
    kept, packet_id = Kept(), packet["packet_id"]
    with transaction(ledger):
        held = {n for (n,) in ledger.execute("SELECT number FROM packet_lines WHERE packet_id = ?", (packet_id,))}
        for place, rule in enumerate(rules):
            row = _row(ledger, packet, rule, redact)
            cited, unknown = _cited(rule, held, redact)
            earlier = {number for (number,) in ledger.execute(_CITES, (packet_id, row["group_key"]))}
            kept.dropped["lines"] += unknown
            if place >= MOST_RULES or not 0 < len(row["text"]) <= LONGEST_TEXT:
                kept.dropped["malformed"] += 1
            elif not cited or (unknown and isinstance(rule, _Finding)):
                kept.dropped["misquoted"] += 1
            elif not (new := [(number, quote) for number, quote in cited if number not in earlier]):
                kept.dropped["repeated"] += 1
            else:
                rule_id = ledger.execute(_RECORD_RULE, row).lastrowid
                ledger.executemany(
                    "INSERT INTO model_rule_lines VALUES (?, ?, ?, ?)", [(rule_id, packet_id, *n) for n in new]
                )
                kept.rules, kept.sightings = kept.rules + 1, kept.sightings + len(new)
        ledger.execute(
            "UPDATE packets SET answered = 1, text = NULL, misquoted = misquoted + ?, malformed = malformed + ?, "
            "repeated = repeated + ? WHERE packet_id = ?",
            (*(kept.dropped[reason] for reason in ("misquoted", "malformed", "repeated")), packet_id),
        )
        if packet["reading_round"]:
            ledger.execute(_EARLIER_READINGS, dict(packet))
            drop_unfounded(ledger)
    return kept


def drop_unfounded(ledger: Ledger) -> None:
    ledger.execute("DELETE FROM model_rules WHERE rule_id NOT IN (SELECT rule_id FROM model_rule_lines)")
    ledger.execute("DELETE FROM packets WHERE packet_id NOT IN (SELECT packet_id FROM packet_lines)")


def sessions_of_group(ledger: Ledger, group_key: str) -> set[str]:
    return {session_id for (session_id,) in ledger.execute(_SESSIONS_OF_GROUP, {"id": group_key})}


def _row(ledger: Ledger, packet: sqlite3.Row, rule: Rule, redact: Redact) -> dict[str, Any]:
    text = " ".join(plain(redact(rule.text)).split())  # The model's own words come from no redacted turn.
    if not isinstance(rule, _Finding):  # It saw `/home/user`, which is no folder. Earlier lessons keep their words.
        text = with_portable_paths(text, [root for (root,) in ledger.execute(_ROOTS, (packet["project"],))])
    group_key: str | None = stable_id(packet["project"], text.casefold().rstrip("."), length=12)
    learning_id, sessions = None, set[str]()
    if (named := rule.learning_id.strip()) in json.loads(packet["lessons"]):
        # A rule of the packet before has no lesson yet, and was shown under its group's key.
        if row := ledger.execute("SELECT learning_id FROM model_rules WHERE group_key = ?", (named,)).fetchone():
            group_key, learning_id, sessions = named, row[0], sessions_of_group(ledger, named)
        else:
            learning_id, sessions = named, {key for (key,) in ledger.execute(_SESSIONS_OF_LESSON, {"id": named})}
    written = {f"W{number}": key for number, key in enumerate(json.loads(packet["written"]), 1)}
    return vars(rule) | {
        "packet_id": packet["packet_id"],
        "group_key": None if isinstance(rule, _Finding) else group_key,
        "learning_id": learning_id,
        "written": written.get(rule.written.strip().upper()),
        "text": text,
        "files": json.dumps([redact(plain(file)) for file in rule.files]),
        "sessions": json.dumps(sorted(sessions)),
    }


def _cited(rule: Rule, held: set[int], redact: Redact) -> tuple[Sequence[tuple[int, str | None]], int]:
    """The numbers of its lines, each with its quote if it has one, and how many ids name no line."""
    if isinstance(rule, _Finding):
        quoted = [(span[0], redact(one.quote)) for one in rule.quotes if (span := _span(one.turn_id, held))]
        return quoted, len(rule.quotes) - len(quoted)
    spans, numbers = [span for line_id in rule.lines if (span := _span(line_id, held))], list[int]()
    for first, last in sorted(spans):  # Each line is passed once, however the runs overlap.
        numbers += range(max(first, numbers[-1] + 1 if numbers else 0), last + 1)
    return [(number, None) for number in numbers if number in held], len(rule.lines) - len(spans)


def _span(line_id: str, held: set[int]) -> tuple[int, int] | None:
    if not (match := _CITED.fullmatch(line_id.strip())):
        return None
    first, last = int(match[1]), int(match[2] or match[1])
    return (first, last) if first <= last and first in held and last in held else None
