from pathlib import Path

import click

from harvest_assets.cli.output import note, progress_bar, show
from harvest_assets.cli.running import taking_turns
from harvest_assets.store.home import Home
from harvest_assets.store.phrases import counted


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Discard the store's later decisions. Its later transcripts stay.")
@click.pass_obj
def command(home: Home, file: Path, replace: bool) -> None:
    """Put a backup in place, and rebuild the rest from it."""
    from harvest_assets.admin.restore import restore
    from harvest_assets.cli.running import do_pending_work

    with taking_turns(home):
        with progress_bar():
            restored = restore(home, file, replace)
        for remark in restored.remarks:
            note(remark)
        do_pending_work(home, paid=False)
    show(f"Restored {counted(restored.transcripts, 'transcript')}, with the lessons and decisions, into {home.root}.")
