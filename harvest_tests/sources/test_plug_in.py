"""The example of docs/sources.md, built as a wheel and installed."""

from pathlib import Path
from zipfile import ZipFile

import pytest
from hatchling.builders.wheel import WheelBuilder

from harvest_assets.sources.registry import installed_sources
from harvest_tests.sources.samples import PROJECT, at, lines

EXAMPLE = Path(__file__).parents[2] / "examples" / "pairbot"


@pytest.fixture
def installed(tmp_path, monkeypatch):
    [wheel] = WheelBuilder(str(EXAMPLE)).build(directory=str(tmp_path), versions=["standard"])
    with ZipFile(wheel) as files:
        files.extractall(tmp_path / "site-packages")
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    installed_sources.cache_clear()
    yield
    installed_sources.cache_clear()


def test_a_source_of_under_fifty_lines_is_tracked_and_read(box, installed):
    assert len((EXAMPLE / "harvest_pairbot.py").read_text().splitlines()) < 50
    chat = [{"from": who, "said": f"Hello from {who}.", "at": at(), "dir": PROJECT} for who in ("me", "bot")]
    box.put(".pairbot/first.jsonl", lines(chat))
    box.harvest("track", PROJECT, "--source", "pairbot")
    box.harvest("run")
    rows = box.sql("select agent, project, speaker, text from turns join sessions using (session_id) order by seq")
    assert [tuple(row.values()) for row in rows] == [
        ("pairbot", PROJECT, "human", "Hello from me."),
        ("pairbot", PROJECT, "assistant", "Hello from bot."),
    ]
