"""Takes out of the ledger's answers what `forget` or a new redaction pattern must not leave there."""

import json
from collections.abc import Collection

from harvest_assets.curate.purging import purge_members
from harvest_assets.models.cache import drop_entries, purge_sessions
from harvest_assets.reading.packets.answers import drop_unfounded, keep_paid_answers
from harvest_assets.reading.queue import PLANNED_FOR
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.lifecycle import Redact
from harvest_assets.store.settings.sections import RedactionSettings

# A fork that was read before its parent was mined holds lines of the parent's.
_GONE_LINES = """
CREATE TEMP TABLE gone AS SELECT packet_id, number FROM packet_lines JOIN transcripts t USING (transcript_id)
LEFT JOIN forgotten_turns f USING (turn_id)
WHERE transcript_id IN (SELECT value FROM json_each(:transcripts)) OR f.claim < t.claim
"""
# An answer that is still to come may draw on any line of its packet.
_AWAITED = "SELECT request_key FROM packets JOIN gone USING (packet_id) WHERE NOT answered"
_PURGES = (
    """DELETE FROM packets WHERE NOT answered AND (
        request_key NOT IN (SELECT request_key FROM model_cache) OR packet_id IN (SELECT packet_id FROM gone))""",
    """DELETE FROM packets WHERE NOT answered AND request_key IS NULL AND EXISTS (
        SELECT 1 FROM transcripts t WHERE transcript_id IN (SELECT value FROM json_each(:transcripts))
            AND t.project = packets.project)""",
    "UPDATE packets SET text = NULL WHERE text NOT NULL",
    """CREATE TEMP TABLE tainted AS SELECT rule_id FROM model_rule_lines JOIN gone USING (packet_id, number)
    UNION SELECT rule_id FROM model_rules, json_each(sessions)
    WHERE value IN (SELECT value FROM json_each(:sessions))""",
    # Their other lines are unread again, so that a rule that still recurs is found anew.
    """UPDATE packet_lines SET due_again = 1 WHERE (packet_id, number) IN (
        SELECT packet_id, number FROM model_rule_lines WHERE rule_id IN (SELECT rule_id FROM tainted))""",
    "DELETE FROM reading_marks WHERE transcript_id IN (SELECT transcript_id FROM packet_lines WHERE due_again)",
)
# Their sightings in other sessions hold their words too. Those that the person approved stay.
_TAINTED_MEMBERS = """
SELECT candidate_id FROM members m JOIN learnings USING (learning_id) WHERE candidate_id IS NOT approved_from
    AND group_key IN (SELECT group_key FROM model_rules WHERE rule_id IN (SELECT rule_id FROM tainted))
"""
_DELETIONS = (
    "DELETE FROM model_rules WHERE rule_id IN (SELECT rule_id FROM tainted)",
    "DELETE FROM packet_lines WHERE (packet_id, number) IN (SELECT packet_id, number FROM gone)",
    "DROP TABLE gone",
    "DROP TABLE tainted",
)


def purge_answers(home: Home, ledger: Ledger, transcript_ids: Collection[str], session_ids: Collection[str]) -> None:
    """Removes what these sessions gave, inside the caller's transaction.

    A rule goes whole if it cites a removed turn: its words may come from there.
    """
    keep_paid_answers(ledger, RedactionSettings.load(home).redactor().redact)
    purge_sessions(ledger, session_ids)
    removed = {"transcripts": json.dumps([*transcript_ids]), "sessions": json.dumps([*session_ids])}
    ledger.execute(_GONE_LINES, removed)
    drop_entries(ledger, [key for (key,) in ledger.execute(_AWAITED)])
    for statement in _PURGES:
        ledger.execute(statement, removed)
    if members := [key for (key,) in ledger.execute(_TAINTED_MEMBERS)]:
        purge_members(ledger, members)
    for statement in _DELETIONS:
        ledger.execute(statement)
    drop_unfounded(ledger)
    PLANNED_FOR.set(ledger, None)


def redact_answers(ledger: Ledger, redact: Redact) -> None:
    keep_paid_answers(ledger, redact)
    ledger.execute("UPDATE packets SET text = NULL WHERE text NOT NULL")
    ledger.execute("UPDATE model_rules SET text = redact(text), files = redact_each(files)")
    ledger.execute("UPDATE model_rule_lines SET quote = redact(quote)")
    answers = ledger.execute("SELECT request_key, answer FROM model_cache WHERE answer NOT NULL").fetchall()
    # Their requests quoted the secret, so they will not recur.
    drop_entries(ledger, [key for key, answer in answers if _holds_a_secret(json.loads(answer), redact)])


def _holds_a_secret(value: object, redact: Redact) -> bool:
    if isinstance(value, dict | list):
        return any(_holds_a_secret(part, redact) for part in (value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and redact(value) != value
