"""When the redaction rules change, the lake is rebuilt. This covers the answers and excerpts in the ledger."""

import json
from collections.abc import Callable

from harvest_assets.extract.excerpts.question import Answer
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, get_state, set_state, transaction
from harvest_assets.store.settings.reading import RedactionSettings
from harvest_assets.work.model_reading.queue import has_open_batches

_KEY = "model_answers_redacted_with"
_ANSWERS = """
SELECT request_key, answer, request_key IN (SELECT request_key FROM excerpts) FROM model_cache WHERE answer NOT NULL
"""
Redact = Callable[[str], str]


def redact_again(home: Home, ledger: Ledger) -> None:
    redaction = RedactionSettings.load(home)
    if get_state(ledger, _KEY) == redaction.mark:
        return
    redact = redaction.redactor().redact
    ledger.create_function("redact", 1, redact)
    with transaction(ledger):
        ledger.execute("UPDATE excerpts SET text = redact(text) WHERE text NOT NULL")
        for key, answer, is_on_an_excerpt in ledger.execute(_ANSWERS).fetchall():
            if is_on_an_excerpt:
                ledger.execute(
                    "UPDATE model_cache SET answer = ? WHERE request_key = ?", (_hidden(answer, redact), key)
                )
            elif _holds_a_secret(json.loads(answer), redact):  # Its request quoted the secret, so it will not recur.
                ledger.execute("DELETE FROM model_cache WHERE request_key = ?", (key,))
        if not has_open_batches(ledger):  # Their answers are still to come, on the text as it was.
            set_state(ledger, _KEY, redaction.mark)


def _hidden(stored: str, redact: Redact) -> str:
    """The quotes too, or they would no longer be found in their turns."""
    answer = Answer.model_validate_json(stored)
    for finding in answer.findings:
        finding.text, finding.files = redact(finding.text), list(map(redact, finding.files))
        for cited in finding.quotes:
            cited.quote = redact(cited.quote)
    return answer.model_dump_json()


def _holds_a_secret(value: object, redact: Redact) -> bool:
    if isinstance(value, dict | list):
        return any(_holds_a_secret(part, redact) for part in (value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and redact(value) != value
