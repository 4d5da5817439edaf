"""A clock that is wrong for a while, and is then set right."""

import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import time_machine

from harvest_assets.curate.model_outage import current_outage, noting_outage
from harvest_assets.curate.similarity import ModelsUnavailable
from harvest_assets.defs.instance import open_instance
from harvest_assets.pipeline.features import follow_clock
from harvest_assets.store.clock import now
from harvest_assets.store.ledger import open_ledger
from harvest_tests.support.processes import ended_afterwards, eventually
from harvest_tests.support.sessions import Session, days_ago

DAEMON_A_DAY_AHEAD = """
import signal, time, time_machine
from harvest_assets.cli import main
ahead = time_machine.travel(time.time() + 86400)
ahead.start()
signal.signal(signal.SIGUSR1, lambda *_: ahead.stop())
main(["daemon", "run"])
"""


def test_work_goes_on_after_a_run_with_the_clock_far_ahead(box):
    with time_machine.travel(now() + timedelta(days=400)):
        box.ingest(early := Session("early", start=now()).says("One."))
        with open_ledger(box.home) as ledger, noting_outage(ledger):
            raise ModelsUnavailable("offline")
    box.harvest("status")
    with open_ledger(box.home) as ledger:
        assert current_outage(ledger) is None

    box.save(early.says("Two."))
    box.harvest("run")
    box.save(Session("recent", start=days_ago(1)).says("Three."))
    box.harvest("run")  # It mines only what is recent, counted from the first run.
    assert box.column("select text from turns order by all") == ["One.", "Three.", "Two."]
    box.harvest("forget", "--session", early.id, "--yes")
    assert box.column("select text from turns") == ["Three."]


def test_a_clock_that_was_reset_is_named_and_places_no_transcript(box):
    box.save(Session("one").says("One."))
    box.harvest("track", "--all")
    with time_machine.travel(datetime(2001, 1, 1, tzinfo=UTC)):
        assert "clock says 2001-01-01" in box.harvest("run", exit_code=1).stderr
        assert "clock says 2001-01-01" in box.harvest("doctor", exit_code=1).stdout
    assert not any(box.home.archive_files())


def test_the_daemon_goes_on_after_the_clock_steps_back_and_its_history_is_rebuilt(box):
    def has_ticked():
        with open_instance(box.home) as instance:
            states = instance.all_instigator_state()
            return any(getattr(state.instigator_data, "last_tick_timestamp", None) for state in states)

    box.harvest("track", "--all")
    box.harvest("config", "set", "daemon.rest_seconds", "0")
    with ended_afterwards(subprocess.Popen([sys.executable, "-c", DAEMON_A_DAY_AHEAD])) as daemon:
        eventually(has_ticked, "a tick")
        daemon.send_signal(signal.SIGUSR1)
        box.save(session := Session("one").says("One."))
        eventually(lambda: "harvest run succeeded" in box.harvest("daemon", "logs").stdout, "a run")
        assert "clock was set back" in box.harvest("daemon", "logs").stdout

        with box.home.run_lock():  # So that it is this process that meets the damage.
            with open_instance(box.home) as instance, instance.run_storage.connect() as runs:
                runs.exec_driver_sql("UPDATE runs SET run_body = 'rubbish', status = 'STARTED'")
            box.save(session.says("Two."))
            box.harvest("run")
        box.save(session.says("Three."))
        eventually(lambda: "Three." in box.column("select text from turns"), "a run on the new history")


def test_waits_end_too_in_a_store_that_tracks_nothing(box):
    with open_ledger(box.home) as ledger:
        with time_machine.travel(now() + timedelta(days=1)), noting_outage(ledger):
            follow_clock(ledger)
            raise ModelsUnavailable("offline")
        assert current_outage(ledger)
        follow_clock(ledger)
        assert current_outage(ledger) is None
