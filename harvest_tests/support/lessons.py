"""Sessions that hold one lesson each, and lookups of what became of them."""

from harvest_tests.support.sessions import PROJECT, Session, days_ago


def saying(name, text, cwd=PROJECT, days=1, hour=10, **fields):
    session = Session(name, cwd, days_ago(days, hour), **fields)
    return session.says("Add a date picker.").replies(f"Finished the task {name}.").says(text)


def lessons_with(box, words):
    """The learnings that have a candidate with these words, oldest first."""
    holders = f"select learning_id from candidates where contains(text, $${words}$$)"
    return box.sql(f"from learnings where learning_id in ({holders}) order by first_seen, learning_id")


def lesson_with(box, words):
    (lesson,) = lessons_with(box, words)
    return lesson


def edges_of(box, relation):
    return {(row["src_id"], row["dst_id"]) for row in box.sql(f"from edges where relation = '{relation}'")}
