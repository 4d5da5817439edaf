import os
from pathlib import Path

import click

from harvest_assets.cli.output import megabytes, note, progress_bar, show
from harvest_assets.cli.running import say_waiting
from harvest_assets.store.home import Home
from harvest_assets.store.phrases import counted


@click.command("backup")
@click.argument("name", metavar="[FILE]", type=click.Path(), default=".")
@click.pass_obj
def command(home: Home, name: str) -> None:
    """Save what cannot be rebuilt: the archive, the ledger, the settings and the digest's drafts.

    FILE is a tar file, by default a dated one in this folder. It holds the transcripts unredacted.
    """
    from harvest_assets.admin.backup import back_up
    from harvest_assets.store.clock import now

    if (file := Path(name)).is_dir() or name.endswith(("/", os.sep)):
        file /= f"harvest-{now():%Y%m%d-%H%M%S}.tar"
    with progress_bar():
        transcripts, damaged = back_up(home, file, on_wait=say_waiting)
    show(f"Saved {counted(transcripts, 'transcript')} with the ledger and settings to {file}.")
    show(f"It takes {megabytes(file.stat().st_size)} and is not redacted: keep it private.")
    if damaged:
        note(f"The store had {counted(len(damaged), 'archive file')} damaged or missing, such as {damaged[0]}.")
        note("Keep your earlier backups, and see: harvest doctor")
