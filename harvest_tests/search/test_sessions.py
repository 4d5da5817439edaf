"""Searching sessions and opening them, through the CLI. The tests share a store, and the last ones change it."""

import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harvest_assets.search import sessions as ranking
from harvest_assets.search.indexing import update_index
from harvest_assets.search.sessions import search_sessions
from harvest_assets.store.join_days import join_days
from harvest_tests.support.sessions import PROJECT, Session, days_ago

BLOG = "/home/ada/blog"
SECRET = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
DEADLOCK = (
    Session("deadlock", start=days_ago(9))
    .says("Could you find out why the nightly migration hangs?")
    .runs("psql -h 192.168.0.1 -f migrate.sql", "deadlock detected on relation pears", exit_code=1)
    .runs("make check | tail", "ok\nTypeError: quince is not callable")
    .runs("cat notes.txt", "A harmless listing of medlars.")
    .replies(f"The advisory lock was taken twice, with {SECRET}. \x1b[2J Releasing it between batches cures that.")
)
FOOTER = (
    Session("footer", start=days_ago(5))
    .says("14")
    .calls("Edit", {"file_path": f"{PROJECT}/src/colophon.tsx"})
    .runs("git commit --no-verify -m \"$(cat <<'EOF'\nShow the licence in the footer\n\nBecause.\nEOF\n)\"")
    .says("The migration can wait. 日本語と英語の表示を直して")
)
POST = Session("post", BLOG, days_ago(2)).says("Draft a post on the migration of swallows, for the café.")
POST.record("user", "Proofread it.", timestamp=days_ago(1).isoformat())
FORK = DEADLOCK.fork("fork").says("Now tune the vacuum thresholds for zyzzogeton.")


@pytest.fixture(scope="module")
def store(shared_box):
    shared_box.ingest(DEADLOCK, FOOTER, POST)
    return shared_box


def found(box, *arguments):
    return [hit["session_id"] for hit in box.json("search", "--sessions", *arguments)]


@pytest.mark.parametrize(
    ("query", "session", "part", "marked"),
    [
        ("how did I solve the HANGING migration last time?", DEADLOCK, "prompt", ["migration", "hangs"]),
        ("advisory locks and unicorns", DEADLOCK, "answer", ["advisory", "lock"]),
        ("deadlock", DEADLOCK, "error", ["deadlock"]),
        ("quince", DEADLOCK, "error", ["quince"]),
        ("192.168.0.1", DEADLOCK, "command", ["192.168.0.1"]),
        ("--no-verify", FOOTER, "command", ["no-verify"]),
        ("colophon.tsx", FOOTER, "call", ["colophon.tsx"]),
        ("英語", FOOTER, "prompt", ["英語"]),
        ("cafe", POST, "prompt", ["café"]),
    ],
)
def test_a_question_finds_its_session_and_marks_its_words(store, query, session, part, marked):
    hit = search_sessions(store.home, query).hits[0]
    assert (hit.session_id, hit.part) == (session.id, part)
    assert [hit.snippet[start:end] for start, end in hit.marks] == marked


def test_words_of_different_turns_add_up_and_plain_output_is_not_searched(store):
    assert found(store, "migration", "colophon")[0] == FOOTER.id
    assert found(store, "migration", "psql")[0] == DEADLOCK.id
    assert found(store, "medlars") == []


def test_filters(store):
    def day(days):
        return days_ago(days).astimezone().date()

    assert found(store, "migration", "--project", BLOG) == [POST.id]
    assert found(store, "migration", "--since", day(5), "--until", day(5)) == [FOOTER.id]
    assert len(found(store, "migration", "--agent", "claude", "--since", "0001-01-01", "--until", "9999-12-31")) == 3
    assert found(store, "migration", "--agent", "codex") == []
    assert found(store, "swallows", "--since", day(1)) == found(store, "proofread", "--until", day(2)) == []
    assert found(store, "swallows", "--until", day(2)) == found(store, "proofread", "--since", day(1)) == [POST.id]
    assert "claude" in store.harvest("search", "x", "--agent", "clod", exit_code=1).stderr
    assert "1 of 3 sessions" in store.harvest("search", "--sessions", "migration", "--limit", 1).stderr


def test_a_very_common_word_ranks_its_newest_turns_in_scope_and_says_so(store, monkeypatch):
    monkeypatch.setattr(ranking, "MOST_TURNS", 1)
    done = store.harvest("search", "--sessions", "migration")
    assert POST.id in done.stdout and DEADLOCK.id not in done.stdout and "so common" in done.stderr
    assert found(store, "migration", "--project", PROJECT) == [FOOTER.id]
    assert found(store, "migration", "nightly")[0] == DEADLOCK.id


@settings(max_examples=60)
@given(st.text(max_size=30) | st.lists(st.sampled_from([*"\"'()*^:-+{}\0\ud83d", "AND", "NEAR", " "])).map("".join))
def test_any_query_is_only_text(store, noise):
    assert DEADLOCK.id in [hit.session_id for hit in search_sessions(store.home, f"{noise} deadlock").hits]


def test_a_query_past_the_limit_is_refused(store):
    assert "may have 2,000 characters" in store.harvest("search", "--sessions", "a" * 2001, exit_code=1).stderr


def test_a_hit_opens_at_its_turn(store):
    shown = store.harvest("search", "--sessions", "advisory").stdout
    _, *opening = shlex.split(shown.strip().splitlines()[-1])
    around = store.json(*opening, "--context", 1)
    assert [turn["speaker"] for turn in around["turns"]] == ["tool", "assistant"]
    assert (around["turn_id"], around["earlier"], around["later"]) == (around["turns"][1]["turn_id"], 6, 0)
    printed = store.harvest(*opening).stdout
    assert "▶ agent" in printed and "tool · Bash · failed" in printed and "\x1b" not in shown + printed
    assert len(store.json("sessions", DEADLOCK.id[:8])["turns"]) == 8
    assert "has no turn zzz" in store.harvest("sessions", DEADLOCK.id, "--turn", "zzz", exit_code=1).stderr


def test_sessions_have_titles(store):
    assert store.column("select title from sessions order by started_at")[:2] == [
        "Find out why the nightly migration hangs?",
        "Show the licence in the footer",
    ]
    assert "Show the licence in the footer" in store.harvest("sessions").stdout


def test_the_nearest_lessons_are_shown_to_a_person_and_given_on_request(store):
    store.harvest("add", "Take the advisory lock once per migration.", "--project", PROJECT)
    exact, near = (store.harvest("search", *words).stdout for words in (["advisory"], ["locking", "unicorns"]))
    assert exact.index("Take the advisory") < exact.index(DEADLOCK.id) and "nearest" not in exact
    assert near.index("The nearest") < near.index("Take the advisory") < near.index(DEADLOCK.id)
    assert store.json("search", "locking", "unicorns") == []
    assert [row["nearest"] for row in store.json("search", "locking", "unicorns", "--nearest")] == [True]
    assert store.json("search", "locking", "unicorns", "--nearest", "--project", BLOG) == []


@pytest.mark.parametrize("damage", [lambda _: b"", lambda _: b"\xff" * 9000, lambda whole: whole[:9000]])
def test_a_lost_or_damaged_index_is_built_again(store, damage):
    before = store.json("search", "--sessions", "migration")
    store.home.search_index.write_bytes(damage(store.home.search_index.read_bytes()))
    assert store.json("search", "--sessions", "migration") == before


def test_only_new_turns_are_indexed_and_a_forks_copies_once(store, monkeypatch):
    updates = []

    def noting(home, listing):
        updates.append(update_index(home, listing))
        return updates[-1]

    monkeypatch.setattr("harvest_assets.search.indexing.update_index", noting)
    store.ingest(FORK, POST.replies("Swallows winter near Qeqertarsuaq."))
    assert [update[:2] for update in updates] == [(2, 0)]
    assert len(found(store, "deadlock")) == 1
    assert (found(store, "zyzzogeton"), found(store, "qeqertarsuaq")) == ([FORK.id], [POST.id])
    assert update_index(store.home, join_days(store.home))[:2] == (0, 0)
