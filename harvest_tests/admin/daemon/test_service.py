"""Stand-ins for systemctl and launchctl are all that is on the PATH."""

import plistlib
import shlex
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvest_assets.admin.daemon import service
from harvest_assets.admin.daemon.service import Launchd, Systemd
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home


@pytest.fixture
def calls(box, monkeypatch):
    """Returns what the stand-ins were asked since the last look. They refuse the word in $REFUSED."""
    tools, record = box.root / "bin", box.root / "calls"
    tools.mkdir()
    for name in ("systemctl", "launchctl"):
        (tools / name).write_text(
            f'#!/bin/sh\necho "$*" >> {shlex.quote(str(record))}\n'
            'for word; do [ "$word" = "$REFUSED" ] && echo "No bus" >&2 && exit 1; done; exit 0\n'
        )
        (tools / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tools))
    monkeypatch.setitem(service.MANAGERS, sys.platform, Systemd)

    def taken():
        lines = record.read_text().splitlines()
        record.write_text("")
        return [line for line in lines if "daemon-reload" not in line]

    return taken


def units(box):
    return {path.suffix: path for path in box.user_home.glob(".config/systemd/user/*")}


def values(unit, key):
    (line,) = (line for line in unit.read_text().splitlines() if line.startswith(f"{key}="))
    return shlex.split(line.removeprefix(f"{key}="))


def test_a_service_gives_way_to_a_timer_and_nothing_is_left_after_uninstalling(box, calls):
    box.harvest("daemon", "install")
    unit = units(box)[".service"]
    assert values(unit, "ExecStart")[-2:] == ["daemon", "run"] and values(unit, "Restart") == ["on-failure"]
    box.harvest("daemon", "start")
    assert calls() == [f"--user enable --now {unit.name}", f"--user start {unit.name}"]

    assert "every 5 min" in box.harvest("daemon", "install", "--every", "5m").stdout
    timer = units(box)[".timer"]
    assert values(unit, "ExecStart")[-2:] == ["daemon", "once"] and "Restart" not in unit.read_text()
    assert calls() == [f"--user disable --now {unit.name}", f"--user enable --now {timer.name}"]
    assert box.json("daemon", "status")["installed"]["every_seconds"] == 300

    box.harvest("daemon", "uninstall")
    assert calls() == [f"--user disable --now {timer.name} {unit.name}"] and not units(box)
    assert box.harvest("daemon", "uninstall").stdout == "Nothing is installed.\n"


def test_a_service_is_told_where_things_are_and_no_secret(box, calls, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", "/srv/codex")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    service.install_service(Home(box.root / 'my "100%" store'))
    environment = values(units(box)[".service"], "Environment")
    assert {"CODEX_HOME=/srv/codex", f'HARVEST_HOME={box.root}/my "100%%" store'} <= set(environment)
    assert "made-up" not in units(box)[".service"].read_text()
    assert service.installed_service(box.home) is None  # That service is the other store's.


def test_a_line_break_cannot_add_a_directive(box, calls, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", "/srv\nExecStartPre=/bin/false")
    assert "control character" in box.harvest("daemon", "install", exit_code=1).stderr
    assert not units(box)


@pytest.mark.parametrize("refused", ["daemon-reload", "enable"])
def test_a_refusal_is_explained_and_installs_nothing(box, calls, monkeypatch, refused):
    monkeypatch.setenv("REFUSED", refused)
    message = box.harvest("daemon", "install", exit_code=1).stderr
    assert "No bus" in message and "harvest daemon start" in message and not units(box)


def test_launchd(box, calls, monkeypatch):
    monkeypatch.setitem(service.MANAGERS, sys.platform, Launchd)
    box.harvest("daemon", "install")
    (path,) = box.user_home.glob("Library/LaunchAgents/*.plist")
    agent = plistlib.loads(path.read_bytes())
    assert agent["ProgramArguments"][-1] == "run" and agent["KeepAlive"] == {"SuccessfulExit": False}
    assert agent["Label"] == path.stem and agent["EnvironmentVariables"]["HARVEST_HOME"] == str(box.home.root)

    box.harvest("daemon", "install", "--every", "2h")
    timer = plistlib.loads(path.read_bytes())
    assert timer["ProgramArguments"][-1] == "once" and timer["StartInterval"] == 7200 and "KeepAlive" not in timer

    box.harvest("daemon", "uninstall")
    verbs = [line.split()[0] for line in calls() if not line.startswith("print")]
    assert verbs == ["bootstrap", "bootout", "bootstrap", "bootout"] and not path.exists()


@given(st.integers(0, 200_000), st.sampled_from([("s", 1), ("m", 60), ("H", 3600)]))
def test_intervals_from_a_minute_to_a_day_are_accepted(number, unit):
    text, seconds = f"{number}{unit[0]}", number * unit[1]
    if 60 <= seconds <= 86_400:
        assert service.parse_interval(text) == seconds
    else:
        with pytest.raises(HarvestError):
            service.parse_interval(text)


@pytest.mark.parametrize("text", ["", "5", "-5m", "1.5h", "5 minutes", "9" * 5000 + "m"])
def test_other_intervals_are_refused(box, calls, text):
    assert "like 90s, 5m or 2h" in box.harvest("daemon", "install", "--every", text, exit_code=1).stderr
