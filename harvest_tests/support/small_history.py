"""A small history with a decision in it, for the tests of faults and backups."""

from harvest_assets.store.home import Home
from harvest_tests.sources.archived import turns_by_file
from harvest_tests.support.sessions import Session, days_ago

RULE = "From now on, always run the formatter before you commit."
UNWANTED = "From now on, always answer in rhyme."


def history():
    first = Session("first", start=days_ago(3)).says(RULE).runs("make")
    return [first, first.fork("fork").says("Add a footer."), Session("second").says(UNWANTED).replies("In time.")]


def lineage(box):
    return [
        box.sql("select turn_id, session_id, text from turns order by all"),
        box.sql("select candidate_id, learning_id, text from candidates order by all"),
        box.sql("select learning_id, status, text from learnings order by all"),
        box.sql("from edges order by all"),
    ]


def clean_lineage(box):
    """Of a new store that reads the same files in one go."""
    used, box.home = box.home, Home(box.root / "clean")
    box.ingest()
    try:
        return lineage(box)
    finally:
        box.home = used


def reject_the_unwanted(box):
    [unwanted] = box.column("select learning_id from learnings where text like '%rhyme%'")
    box.harvest("reject", unwanted, "--reason", "a joke")


def archived_prompts(box):
    return sorted(turn.text for turns in turns_by_file(box.home).values() for turn in turns)


def rot(path, at=20):
    """Damages a file and keeps its size."""
    with path.open("r+b") as file:
        file.seek(at)
        file.write(bytes(32))
