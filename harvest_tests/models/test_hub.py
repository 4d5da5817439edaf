"""Each case runs in its own process, since a process reads the hub's settings and loads a model only once."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harvest_assets.models.hub import EMBEDDER, opening

EMBED = "from harvest_assets.curate.similarity import *; print(models_present(), embed(['a']).shape)"


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.headers)
        self.body = self.server.files.get(self.path.rpartition("/")[2], b"")
        self.send_response(200 if self.body else 503)
        self.send_header("X-Repo-Commit", EMBEDDER.revision)
        self.send_header("ETag", hashlib.sha256(self.body).hexdigest())
        self.send_header("Content-Length", str(len(self.body)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.body)


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server, opening(EMBEDDER) as files:
        server.requests = []
        server.files = {path.name: path.read_bytes() for path in (files.tokenizer, files.weights)}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def run(hub, tmp_path):
    env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    env |= {"HF_HOME": str(tmp_path), "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_TOKEN": "private"}
    return lambda code: subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)


def test_a_model_is_downloaded_once_aloud_and_anonymously(hub, run, tmp_path):
    first = run(EMBED)
    assert first.stdout == "False (1, 384)\n"
    assert "Downloading the model Xenova/all-MiniLM-L6-v2 (24 MB)" in first.stderr
    assert not any("Authorization" in headers for headers in hub.requests)

    hub.requests.clear()
    second = run(EMBED)
    assert (second.stdout, second.stderr, hub.requests) == (first.stdout, "", [])

    next(tmp_path.rglob("*.onnx")).write_bytes(b"damaged")
    assert f"Delete {tmp_path / 'hub/models--Xenova--all-MiniLM-L6-v2'} to download it again" in run(EMBED).stderr


def test_a_hub_that_is_down_is_asked_once_and_the_error_gives_the_remedy(hub, run):
    hub.files.clear()
    error = run(EMBED).stderr.splitlines()[-1]
    assert "ModelsUnavailable: Could not download the model" in error
    assert "HF_HOME" in error
    assert len(hub.requests) == 1


def test_importing_loads_nothing_heavy(run):
    modules = run("import sys, harvest_assets.curate.similarity; print(*sys.modules)").stdout.split()
    assert "harvest_assets.curate.similarity" in modules
    assert not {"numpy", "onnxruntime", "tokenizers", "huggingface_hub"} & set(modules)
