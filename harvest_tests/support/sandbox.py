"""A home folder and a store, driven through the CLI."""

import json
import os
import subprocess
import sys
import time

from click.testing import CliRunner

from harvest_assets.cli import main
from harvest_assets.store.home import Home


class Sandbox:
    def __init__(self, root):
        self.root = root
        self.user_home = root / "home"
        self.user_home.mkdir()
        self.home = Home(root / "store")

    @property
    def variables(self):
        return {"HOME": str(self.user_home), "HARVEST_HOME": str(self.home.root)}

    def harvest(self, *arguments, exit_code=0, input=None):
        """Runs a command in this process, which spares each call the imports."""
        result = CliRunner(env=self.variables).invoke(main, list(map(str, arguments)), input, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result

    def spawn(self, *arguments, **options):
        """Starts a command as a process of its own."""
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        command = [sys.executable, "-m", "harvest_assets", *map(str, arguments)]
        return subprocess.Popen(command, env=os.environ | self.variables, text=True, **options)

    def json(self, *arguments):
        return json.loads(self.harvest(*arguments, "--json").stdout)

    def sql(self, query):
        return self.json("sql", query)

    def column(self, query):
        return [next(iter(row.values())) for row in self.sql(query)]

    def put(self, relative, content, days_old=0):
        """Writes a file under the home folder, last modified a minute or more ago."""
        path = self.user_home / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        modified = time.time() - 60 - days_old * 86400
        os.utime(path, (modified, modified))
        return path

    def save(self, session, days_old=0):
        return self.put(session.path, session.encode(), days_old)

    def ingest(self, *sessions):
        for session in sessions:
            self.save(session)
        self.harvest("track", "--all")
        return self.harvest("backfill")

    def tables(self):
        """Every published table, for comparing two states of a store."""
        return {name: self.sql(f"from {name} order by all") for name in self.column("show tables")}

    def files_holding(self, text):
        """The store's files, outside the archive, that hold this text. Parquet is read, as it is compressed."""
        import polars as pl

        def content(path):
            return pl.read_parquet(path).write_ndjson().encode() if path.suffix == ".parquet" else path.read_bytes()

        files = [path for path in self.home.root.rglob("*") if path.is_file() and self.home.archive not in path.parents]
        return [path for path in files if text.encode() in content(path)]
