import itertools

from hypothesis import given
from hypothesis import strategies as st

from harvest_assets.extract import passages
from harvest_assets.extract.chunking import OVERLAP_TURNS, Spoken, cut_chunks, estimate_tokens
from harvest_assets.store import lake, lake_frames
from harvest_tests.support.sessions import Session

MAX_TOKENS = 1000
speakers = st.sampled_from([("human", "prompt"), ("assistant", "message"), ("tool", "tool_result")])
transcripts = st.lists(st.tuples(speakers, st.sampled_from([0, 30, 400, 9000])), min_size=20, max_size=120).map(
    lambda turns: [Spoken(f"t{n}", n, *who, "x" * length) for n, (who, length) in enumerate(turns)]
)


def chunks_of(turns):
    return list(cut_chunks(turns, MAX_TOKENS, estimate_tokens))


@given(transcripts)
def test_every_turn_is_one_chunks_own_and_no_chunk_is_too_large(turns):
    chunks = chunks_of(turns)
    assert [turn for chunk in chunks for turn in chunk.turns[chunk.overlap :]] == turns
    assert all(estimate_tokens(chunk.text) <= MAX_TOKENS for chunk in chunks)
    assert all(b.turns[: b.overlap] == a.turns[-OVERLAP_TURNS:] for a, b in itertools.pairwise(chunks))


@given(transcripts, st.integers(1, 120))
def test_growth_moves_no_cut(turns, length):
    *closed, last = chunks_of(turns[:length])
    grown = chunks_of(turns)
    assert grown[: len(closed)] == closed
    assert grown[len(closed)].turns[: len(last.turns)] == last.turns


def count_words(text):
    return len(text.split())


def test_tool_output_is_trimmed_and_the_token_counter_is_pluggable(box):
    box.harvest("config", "set", "chunks.token_counter", f"{__name__}:count_words")
    box.ingest(Session("noisy").says("Build it.").runs("make", "compiling\n" * 5000 + "all done"))
    [chunk] = box.sql("from chunks")
    assert chunk["text"].startswith("human: Build it.") and chunk["text"].endswith("all done\n")
    assert chunk["tokens"] == count_words(chunk["text"]) < 40


def test_passages_are_the_same_however_many_turns_are_read_at_once(box, monkeypatch):
    sessions = [Session(name) for name in "abc"]
    for number in range(60):
        sessions[number % 3].says(f"Step {number}. " * 12).runs(f"make {number}", exit_code=number % 2)
    box.harvest("config", "set", "chunks.max_tokens", "500")
    box.ingest(*sessions)
    ids = box.column("select transcript_id from raw_transcripts")
    transcripts = lake_frames.TranscriptRows(box.home, lake.read_listing(box.home, lake.ALL_DAYS), ids)
    whole = list(passages.read_passages(transcripts))
    monkeypatch.setattr(lake_frames, "TURNS_AT_ONCE", 25)  # Each transcript has sixty.
    assert list(passages.read_passages(transcripts)) == whole
    in_order = [key for some in transcripts.turns(["turn_id"]) for key in some.collect()["turn_id"]]
    assert in_order == box.column("select turn_id from turns order by transcript_id, seq")
    own = [turn for _, passage in whole for turn in passage.turns[passage.overlap :]]
    assert len(whole) == 6 and len(own) == 180 and sum(turn.outcome == "failed" for turn in own) == 60
