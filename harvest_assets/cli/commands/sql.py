import click

from harvest_assets.cli.output import json_option, show, show_json, show_table
from harvest_assets.store.home import Home


@click.command("sql")
@click.argument("query")
@json_option
@click.pass_obj
def command(home: Home, query: str, as_json: bool) -> None:
    """Run one read-only SELECT on the published tables.

    `harvest sql 'show tables'` lists them. A query is stopped after 60 seconds.
    """
    from harvest_assets.store.lineage import run_user_query

    rows = run_user_query(home, query)
    if as_json:
        show_json(rows)
    elif rows:
        show_table(list(rows[0]), (list(row.values()) for row in rows))
    else:
        show("No rows.")
