"""Files that their agent rewrites whole."""

from dataclasses import replace

import pytest

from harvest_tests.sources.archived import entries, take_all_in, turns_by_file
from harvest_tests.sources.samples import SAMPLES, gemini_message, save, windsurf_step

WINDSURF, DOCUMENT = SAMPLES["windsurf"], SAMPLES["gemini document"]


def prompts(box):
    return {turn.text for turns in turns_by_file(box.home).values() for turn in turns if turn.speaker == "human"}


def archive_files(box):
    return len(list(box.home.archive.rglob("*.zst")))


def test_a_document_that_only_grows_is_archived_once(box):
    for count in range(6):
        header = DOCUMENT.records[0] | {"lastUpdated": count}
        said = [gemini_message(f"u{number}", "user", f"Prompt {number}") for number in range(count + 1)]
        save(box, replace(DOCUMENT, records=[header, *said, gemini_message("g", "gemini", "Streaming" + "." * count)]))
        take_all_in(box.home)
    assert archive_files(box) == 1
    assert prompts(box) == {f"Prompt {number}" for number in range(6)}


def test_what_a_rewrite_drops_is_kept_in_few_versions(box):
    for first in range(12):
        window = [windsurf_step("user_input", user_response=f"Prompt {n}") for n in range(first, first + 6)]
        save(box, replace(WINDSURF, records=window))
        take_all_in(box.home)
    assert prompts(box) == {f"Prompt {number}" for number in range(17)}
    assert archive_files(box) == 3


@pytest.mark.parametrize(("dropped", "kept"), [({"type": "next_year", "status": "done"}, 2), (WINDSURF.records[0], 1)])
def test_a_version_stays_for_a_record_that_is_not_understood_yet(box, dropped, kept):
    for records in ([dropped, WINDSURF.records[2]], WINDSURF.records):
        save(box, replace(WINDSURF, records=records))
        take_all_in(box.home)
    assert archive_files(box) == kept


def test_a_file_with_no_times_keeps_the_day_on_which_it_was_first_seen(box):
    box.put(WINDSURF.path, WINDSURF.encode(), days_old=20)
    take_all_in(box.home)
    [before] = entries(box.home)
    save(box, replace(WINDSURF, records=WINDSURF.records[::-1]))
    take_all_in(box.home)
    [after] = entries(box.home)
    assert after.started_at == before.started_at
    assert after.revision != before.revision
