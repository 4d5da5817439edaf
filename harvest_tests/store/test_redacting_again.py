"""An upgrade that brings new redaction rules reaches all that the store holds."""

from harvest_assets.ingest import manifest
from harvest_assets.pipeline.days import turns
from harvest_assets.store.redaction import redactor
from harvest_assets.store.settings import sections
from harvest_tests.support.sessions import PROJECT, Session, days_ago

SECRET = "Violet4821qx"
RULE = f"From now on, always log in to staging with password {SECRET} first."


def test_a_secret_that_the_old_rules_missed_leaves_the_tables_the_ledger_and_every_file(box, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(redactor, "_known_secrets", lambda _: [])
        for module in (sections, manifest):
            earlier.setattr(module, "REDACTION_VERSION", 1)
        box.ingest(
            *(Session(f"day {age}", start=days_ago(age)).says("Hi.").replies("Hello.").says(RULE) for age in (2, 3, 4))
        )
        [mined] = box.column("select learning_id from learnings")
        box.harvest("promote", mined)
        box.harvest("add", f"The wiki's password is {SECRET}, so never ask.", "--project", PROJECT)
        [added] = box.column(f"select learning_id from learnings where learning_id != '{mined}'")
        box.harvest("edit", added, f"Never ask: the wiki's password is {SECRET}.")
        box.harvest("reject", added, "--reason", f"it holds the password {SECRET}")
        box.harvest("export", "json", exported := box.root / "lessons.json")
        box.harvest("digest", "--date", days_ago(4).date())
        assert box.json("search", "--sessions", SECRET)
        (box.home.root / "ledger.before-upgrade-9.sqlite").write_bytes(box.home.ledger.read_bytes())
        assert SECRET in exported.read_text() and box.home.ledger in box.files_holding(SECRET)
    turns._redacted.cache_clear()  # An upgrade starts a new process.
    box.harvest("run")
    assert box.files_holding(SECRET) + box.files_holding(SECRET.lower()) == [] and SECRET not in exported.read_text()
    assert box.column(f"select status from learnings where learning_id = '{mined}'") == ["promoted"]
