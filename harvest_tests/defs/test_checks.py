"""The checks, against faults put into the steps before them."""

import polars as pl
import pytest

from harvest_assets.pipeline import provenance
from harvest_assets.pipeline.publication import Audit
from harvest_assets.store.lake_writer import TableWriter
from harvest_tests.support.sessions import Session, days_ago

RULE = "From now on, always run the formatter before you commit."


def spoil_rows(monkeypatch, table, fault):
    real = TableWriter._write_file

    def write(writer, rows, **options):
        return real(writer, fault(rows) if writer._table.name == table else rows, **options)

    monkeypatch.setattr(TableWriter, "_write_file", write)


FAULTS = {
    "ids_are_unique": lambda patch: spoil_rows(patch, "chunks", lambda rows: pl.concat([rows, rows])),
    "quotes_exist": lambda patch: spoil_rows(patch, "evidence", lambda rows: rows.with_columns(quote=pl.lit("Never."))),
    "edges_resolve": lambda patch: patch.setattr(
        provenance, "_references", lambda *_: [("file", "/a.py", "discussed_in", "session", "gone")]
    ),
}


@pytest.mark.parametrize("check", FAULTS)
def test_a_failed_check_publishes_nothing_but_lets_a_forget_through(box, monkeypatch, check):
    secret = Session("secret", start=days_ago(9)).says("The walrus is private.")
    box.ingest(secret)
    before = box.tables()
    FAULTS[check](monkeypatch)
    box.save(Session("rule", start=days_ago(2)).says(RULE))
    assert f"Nothing was published, since the check {check}" in box.harvest("run", exit_code=1).stderr
    assert box.tables() == before

    box.harvest("forget", "--session", secret.id, "--yes")
    assert box.files_holding("walrus") == []


def test_a_refused_draft_gets_out_with_neither_a_decision_nor_a_new_day(box, monkeypatch):
    with monkeypatch.context() as patch:  # Leaves a false quote on a day that will not change again.
        FAULTS["quotes_exist"](patch)
        patch.setattr(Audit, "_false_quotes", lambda *_: 0)
        box.ingest(Session("rule", start=days_ago(3)).says(RULE))
    key = box.json("add", "Answer me in Dutch.")[0]["learning_id"]
    box.harvest("export", "rules", "--user")
    assert "sightings_are_quoted" in box.harvest("run", exit_code=1).stderr

    assert "the last run failed a check" in box.harvest("reject", key).stderr
    assert "Dutch" in (box.user_home / ".claude/rules/harvest.md").read_text()
    box.save(Session("later", start=days_ago(1)).says("Hello."))
    assert "sightings_are_quoted" in box.harvest("run", exit_code=1).stderr


def test_unknown_records_are_a_warning_that_names_the_file(box):
    session = Session("drifted").says("Hello.")
    path = box.put(session.path, session.encode() + b'{"type": "hologram", "text": "Hi."}\n')
    said = box.ingest().stdout
    assert f"Warning (records_are_understood): Records of 1 file are not understood: {path}" in said
    assert box.column("select text from turns") == ["Hello."]
