"""A setting that is misspelt may be a protection, so it is named and nothing is sent."""

from importlib.metadata import EntryPoint

import pytest

from harvest_assets.store import config_file
from harvest_assets.store.config_file import misspelt
from harvest_tests.support.messages_server import MessagesServer
from harvest_tests.support.sessions import Session, days_ago


def verdict(box, text):
    box.home.create()
    box.home.config.write_text(text)
    return misspelt(box.home)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[redaction]\npattern = ['a']", "did you mean redaction.patterns?"),
        ("[models]\nexclude = ['a']", "models.exclude"),
        ("[model]\nname = 'a'", "did you mean models.name?"),
        ("[Redaction]\npatterns = ['a']", "Redaction.patterns"),
        ("[redact]\nregexes = ['a']", "redact.regexes"),
        ("[privacy]\nskip-projects = ['a']", "privacy.skip-projects"),
        ("[harvest.redaction]\npatterns = ['a']", "harvest.redaction"),
        ("skip_projects = ['a']", "did you mean models.skip_projects?"),
        ("'redaction.patterns' = ['a']", "without the quotes"),
    ],
)
def test_it_is_named(box, text, named):
    assert named in verdict(box, text)


def test_so_is_a_variable(box, monkeypatch):
    monkeypatch.setenv("HARVEST_DEBUG", "1")
    assert verdict(box, "") is None
    monkeypatch.setenv("HARVEST_MODELS_SKIP_PROJECT", "['a']")
    assert "did you mean HARVEST_MODELS_SKIP_PROJECTS?" in verdict(box, "")


@pytest.mark.parametrize("name", ["SKIP_PROJECTS", "DAILY_USD", "BUDGET_DAILY", "REDACTION", "MODELS_SKIP"])
def test_a_variable_for_a_protection_is_named_however_it_is_shortened(box, monkeypatch, name):
    monkeypatch.setenv("HARVEST_ACCESS_TOKEN", "another program's")
    assert verdict(box, "") is None
    monkeypatch.setenv(f"HARVEST_{name}", "1")
    assert f"HARVEST_{name} is not a setting" in verdict(box, "")


def test_the_settings_of_plug_ins_are_no_mistakes(box, monkeypatch):
    (box.root / "scribe_source.py").write_text(
        "from harvest_assets.store.settings import Section\n"
        "from harvest_assets.store.settings.values import setting\n"
        "class Settings(Section):\n"
        "    table = 'models'\n"
        "    scribe_url: str = setting('', 'Where it is.')\n"
    )
    monkeypatch.syspath_prepend(box.root)
    monkeypatch.setattr(config_file, "_plug_ins", lambda: [EntryPoint("scribe", "scribe_source", "harvest.sources")])
    assert verdict(box, "[models]\nscribe_url = 'a'\n[scribe]\npatterns = ['*.log']\n[ollama]\nname = 'b'") is None


def test_nothing_is_sent_until_it_is_mended(box, monkeypatch):
    with MessagesServer(monkeypatch) as server:
        server.choose(box)
        verdict(box, box.home.config.read_text() + "[redaction]\npattern = ['ACME-[0-9]+']")
        session = (
            Session("client", start=days_ago(35)).says("Look at ACME-778.").replies("Ok.").says("Always quote it.")
        )
        assert "redaction.pattern in" in box.ingest(session).stderr
        box.harvest("backfill", "--batch")
        assert not server.requests + server.submitted and "Always quote it." in box.column("select text from turns")
        assert "redaction.pattern in" in box.harvest("doctor", exit_code=1).stdout

        verdict(box, box.home.config.read_text().replace("pattern", "patterns"))
        box.harvest("run")
        assert (sent := server.requests + server.submitted) and "ACME" not in str(sent)
