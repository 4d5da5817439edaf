"""Runs `trial.py` against fresh copies of five real agents, with no network: python -m harvest_tests.agents

Further arguments go to pytest. Where the agents cannot be installed or shut in, it says why and passes.
"""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harvest_assets.store.ids import stable_id
from harvest_tests.support.sandbox import Sandbox

PACKAGES = {
    "": (
        "@anthropic-ai/claude-code@2.1.358",
        "@openai/codex@0.177.3",
        "@google/gemini-cli@0.72.0",
        "opencode-ai@1.19.5",
        "@github/copilot@1.0.102",
    ),
    "opencode": ("@opencode-ai/plugin@1",),  # What OpenCode fetches when it first starts online.
}
FOLDER = Path(os.environ.get("AGENTS_FOLDER") or Path.home() / ".cache/harvest-tests" / f"agents-{stable_id(PACKAGES)}")
SHUT_IN = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def obstacle():
    if missing := [name for name in ("npm", "node", "git", "unshare") if not shutil.which(name)]:
        return f"there is no {' or '.join(missing)}"
    if (tried := subprocess.run([*SHUT_IN, "true"], capture_output=True, text=True)).returncode:
        return f"they cannot be cut off from the network ({tried.stderr.strip()})"
    for name, packages in PACKAGES.items():
        if not (FOLDER / name / "package-lock.json").exists():
            command = ["npm", "install", "--loglevel=error", "--prefix", FOLDER / name, *packages]
            if (tried := subprocess.run(command, capture_output=True, text=True)).returncode:
                return f"npm could not install them ({tried.stderr.strip()[:300]})"
    return None


def fetch_local_models():
    """Comparing two lessons needs them all, and there is still a network."""
    os.environ.setdefault("HF_HOME", str(Path.home() / ".cache/huggingface"))
    with tempfile.TemporaryDirectory() as folder:
        box = Sandbox(Path(folder))
        for text in ("Indent with tabs.", "Never indent with tabs."):
            box.harvest("add", text, "--project", folder)


def main(arguments):
    if arguments[:1] == ["--shut-in"]:
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        os.environ |= {"AGENTS_FOLDER": str(FOLDER), "HF_HUB_OFFLINE": "1"}
        return pytest.main(["-n0", str(Path(__file__).with_name("trial.py")), *arguments[1:]])
    if reason := obstacle():
        print(f"The real agents are skipped: {reason}.")
        return 0
    fetch_local_models()
    return subprocess.run([*SHUT_IN, sys.executable, "-m", "harvest_tests.agents", "--shut-in", *arguments]).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
