"""Keeps the demo apart from the user's own transcripts, settings and store."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from harvest_assets.store.clock import stamp
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import open_ledger

_MARKER = "this-is-harvests-demo"
_REDIRECTING = ("HARVEST_", "CLAUDE_", "CODEX_", "GEMINI_")


@contextmanager
def demo_stage(folder: Path) -> Iterator[tuple[Home, Path]]:
    """An empty store and an empty home folder, which the environment names for the duration."""
    if folder.exists() and any(folder.iterdir()):
        if not (folder / _MARKER).exists():
            raise HarvestError(f"{folder} holds other files. Give the demo an empty or new folder.")
        shutil.rmtree(folder)
    home, user_home = Home(folder / "store"), folder / "home"
    user_home.mkdir(parents=True)
    (folder / _MARKER).touch()
    outer = dict(os.environ)
    # The models are downloaded once, to where a real run will look for them.
    cache = Path(outer.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    caches = {"XDG_CACHE_HOME": str(cache), "HF_HOME": str(cache / "huggingface")}
    kept = {name: value for name, value in outer.items() if not name.startswith(_REDIRECTING)}
    own = {"HOME": str(user_home), "USERPROFILE": str(user_home), "HARVEST_HOME": str(home.root)}
    _set_environment(caches | kept | own)
    try:
        yield home, user_home
    finally:
        _set_environment(outer)


def backdate_deliveries(home: Home, moment: datetime) -> None:
    """The demo plays a fortnight in seconds, so its export has to stand at the right place in the story."""
    with open_ledger(home) as ledger:
        ledger.execute("UPDATE deliveries SET delivered_at = ?", (stamp(moment),))


def _set_environment(variables: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(variables)
