from pathlib import Path

import click

from harvest_assets.cli.output import megabytes, progress_bar, show
from harvest_assets.cli.turn_taking import taking_turns
from harvest_assets.store.home import Home
from harvest_assets.store.phrases import counted


@click.command("backup")
@click.argument("file", type=click.Path(path_type=Path), required=False)
@click.pass_obj
def command(home: Home, file: Path | None) -> None:
    """Save what cannot be rebuilt: the archive, the ledger and the settings.

    FILE is a tar file, by default a dated one in this folder. It holds the transcripts unredacted.
    """
    from harvest_assets.store.clock import now
    from harvest_assets.work.backup import back_up

    if file is None or file.is_dir():
        file = (file or Path()) / f"harvest-{now():%Y%m%d-%H%M%S}.tar"
    with taking_turns(home), progress_bar():
        transcripts, lost = back_up(home, file)
    show(f"Saved {counted(transcripts, 'transcript')} with the ledger and settings to {file}.")
    show(f"It takes {megabytes(file.stat().st_size)} and is not redacted: keep it private.")
    if lost:
        show(f"It lacks {counted(len(lost), 'archive file')} that the store had lost, such as {lost[0]}.")
