"""Where a store keeps its parts, and the locks that guard them."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harvest_assets.store.errors import HarvestError
from harvest_assets.store.locks import hold


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def from_env(cls) -> "Home":
        if chosen := os.environ.get("HARVEST_HOME"):
            return cls(Path(chosen).expanduser().resolve())
        return cls.usual()

    @classmethod
    def usual(cls) -> "Home":
        from platformdirs import user_data_path

        return cls(user_data_path("harvest", appauthor=False).resolve())

    @cached_property
    def archive(self) -> Path:
        return self.root / "archive"

    @property
    def set_aside(self) -> Path:
        """Archive files that a restore could not place, named by their transcripts."""
        return self.archive / "set-aside"

    @cached_property
    def lake(self) -> Path:
        return self.root / "lake"

    @property
    def ledger(self) -> Path:
        return self.root / "ledger.sqlite"

    @property
    def lineage(self) -> Path:
        return self.root / "harvest.duckdb"

    @property
    def search_index(self) -> Path:
        return self.root / "search.sqlite"

    @property
    def config(self) -> Path:
        return self.root / "config.toml"

    @property
    def digests(self) -> Path:
        return self.root / "digests"

    @property
    def drafts(self) -> Path:
        return self.digests / "drafts"

    @property
    def dagster(self) -> Path:
        return self.root / "dagster"

    @property
    def model_calls(self) -> Path:
        """The working folder of agents that Harvest itself starts. Sessions there are never read."""
        return self.root / "model-calls"

    def archive_files(self) -> Iterator[Path]:
        return self.archive.glob("??/*/*.zst")

    def search_files(self) -> list[Path]:
        """The index, after its log: a log without its database would be applied to the next one."""
        return sorted(self.root.glob(f"{self.search_index.name}*"), reverse=True)

    def daily_digests(self) -> Iterator[Path]:
        """The digests' files, without the drafts beside them, which the user may have worked on."""
        return self.digests.glob("????-??-??.*")

    def create(self) -> None:
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self.root.stat().st_mode & 0o077:
                self.root.chmod(0o700)
        except OSError as error:
            raise HarvestError(
                f"Cannot use {self.root} as the store ({error.strerror}). Point HARVEST_HOME at a folder you own."
            ) from error

    def scratch(self) -> AbstractContextManager[str]:
        """A temporary folder on the store's disk. If a kill leaves it behind, a later run deletes it."""
        import tempfile

        return tempfile.TemporaryDirectory(prefix=".scratch-", dir=self.root)

    def lock_path(self, name: str) -> Path:
        self.create()
        return self.root / "locks" / f"{name}.lock"

    def run_lock(self, on_wait: Callable[[], object] = lambda: None) -> AbstractContextManager[None]:
        """One run at a time. A process that holds it may take it again."""
        return hold(self.lock_path("run"), on_wait, per_thread=False)

    def publish_lock(self) -> AbstractContextManager[None]:
        """Held briefly and apart from the run lock, so a decision shows at once while a run goes on."""
        return hold(self.lock_path("publish"))
