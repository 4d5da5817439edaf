import click

from harvest_assets.store.home import Home


@click.command("worker")
@click.option("--slots", type=click.IntRange(1, 256), help="Runs at once. [default: every core]")
@click.option("--name", help="Its name among the workers of this host. [default: its pid]")
@click.pass_obj
def command(home: Home, slots: int | None, name: str | None) -> None:
    """Mine days for a backfill that another machine runs.

    It needs the cluster extra, the cluster settings, and that machine's archive and lake on a shared file system.
    """
    from harvest_assets.store.errors import HarvestError
    from harvest_assets.store.settings.cluster import ClusterSettings

    settings = ClusterSettings.usable(home)
    if not settings.redis_url:
        raise HarvestError("A worker needs the settings cluster.redis_url and cluster.postgres_url.")
    for folder in (home.archive, home.lake):
        if not folder.is_dir():
            raise HarvestError(f"{folder} is missing. Mount or link the shared folder of that name there.")

    from harvest_assets.defs.cluster.worker import work

    work(home, settings, slots, name)
