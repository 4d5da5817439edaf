import os
import signal
import sys

import click

from harvest_assets.cli.output import note
from harvest_assets.store.home import Home


@click.command("ui")
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
@click.pass_obj
def command(home: Home, port: int) -> None:
    """Serve the Dagster UI on loopback: the asset graph, its partitions and every run."""
    from harvest_assets.defs.instance import prepare_instance

    environment = prepare_instance(home)
    note(f"The asset graph will be at http://127.0.0.1:{port} in a few seconds. Ctrl-C stops it.")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Dagster would inherit an ignored one, and never stop.
    os.chdir(home.dagster)  # Dagster reads the `.env` of its working folder.
    serve = [
        "dev",
        "--workspace",
        "workspace.yaml",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--log-level",
        "warning",
    ]
    os.execve(sys.executable, [sys.executable, "-m", "dagster", *serve], environment)
