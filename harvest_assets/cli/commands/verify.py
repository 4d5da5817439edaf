import sys

import click

from harvest_assets.cli.output import json_option, progress_bar, show, show_json
from harvest_assets.cli.running import taking_turns
from harvest_assets.store.home import Home
from harvest_assets.store.phrases import counted


@click.command("verify")
@json_option
@click.pass_obj
def command(home: Home, as_json: bool) -> None:
    """Read every quote again from the archive. Exits with 1 if any is not where it is said to be."""
    from harvest_assets.admin.verification import verify_quotes

    with taking_turns(home), progress_bar():
        result = verify_quotes(home)
    if as_json:
        show_json(result)
    else:
        for wrong in result.mismatches:
            show(f"{wrong.source_path}:{wrong.line}: {wrong.problem} (candidate {wrong.candidate_id})")
        checked = f"{counted(result.quotes, 'quote')} in {counted(result.transcripts, 'transcript')}"
        show(f"Checked {checked}: {counted(len(result.mismatches), 'mismatch', 'mismatches')}.")
    sys.exit(bool(result.mismatches))
