"""A store on a real file system that is full or read-only: a small tmpfs in a mount namespace of the test's own."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from harvest_assets.admin.restore import restore
from harvest_assets.store.home import Home
from harvest_tests.sources.archived import take_all_in
from harvest_tests.support.sessions import PROJECT, Session
from harvest_tests.support.small_history import RULE, archived_prompts

NAMESPACE = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
SPOIL = {"full": 'cat /dev/zero > "$DISK/filler" || true', "read-only": 'mount -o remount,ro "$DISK"'}
# As a killed writer leaves it: the last commit is only in the log.
KILLED_WRITER = """
import os, sqlite3, sys
ledger = sqlite3.connect(sys.argv[1], isolation_level=None)
ledger.execute("INSERT INTO state VALUES ('last', 'commit')")
os.unlink(sys.argv[1] + "-shm")
os._exit(0)
"""
SCRIPT = """
mount -t tmpfs -o size=8m none "$DISK"
cp -a "$HARVEST_HOME" "$DISK/store"
export HARVEST_HOME="$DISK/store"
{spoil}
harvest() {{ "$PYTHON" -m harvest_assets "$@"; }}
harvest hook session-start > hook
harvest doctor > doctor || true
harvest backup backup.tar
"""


def can_mount():
    probe = [*NAMESPACE, "mount -t tmpfs none /mnt"]
    return shutil.which("unshare") and subprocess.run(probe, capture_output=True).returncode == 0


@pytest.mark.new_history  # The other would fill the disk.
@pytest.mark.skipif(not can_mount(), reason="Needs a mount namespace")
@pytest.mark.parametrize("with_log", [False, True])
@pytest.mark.parametrize("fault", SPOIL)
def test_hooks_answer_doctor_names_the_disk_and_a_backup_is_whole(box, fault, with_log):
    box.save(Session("one").says("One."))
    take_all_in(box.home)
    box.harvest("add", RULE, "--project", PROJECT)
    if with_log:
        subprocess.run([sys.executable, "-c", KILLED_WRITER, box.home.ledger], check=True)
    (disk := box.root / "disk").mkdir()
    event = {"session_id": "new", "cwd": PROJECT, "hook_event_name": "SessionStart"}
    ended = subprocess.run(
        [*NAMESPACE, SCRIPT.format(spoil=SPOIL[fault])],
        input=json.dumps(event),
        env=os.environ | {"DISK": str(disk), "PYTHON": sys.executable},
        cwd=box.root,
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 0, ended.stderr
    doctor = (box.root / "doctor").read_text()
    assert doctor.split("problem")[1].split()[0] == "disk:" and "--replace" not in doctor, doctor

    box.home = Home(box.root / "new")
    restore(box.home, box.root / "backup.tar", replace=False)
    assert archived_prompts(box) == ["One."]
    assert (b"lastcommit" in box.home.ledger.read_bytes()) == with_log
    assert RULE in (box.root / "hook").read_text()
