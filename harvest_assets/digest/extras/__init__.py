"""Further sections of the digest. To add one, add a module here that defines:

`extra(home: Home, db: Database, period: Period) -> Extra | None`
    `db` is the published lineage; `period.bounds` gives a query its `$start`, `$end` and `$project`, and the
    tables of `window.sql` are there. Return None when there is nothing to say.
    Lines are plain text, escaped when the page is written, with backticks around code. Name the
    learnings and sessions that they come from, so that `forget` purges the digest with them.

It is called for every digest, old ones too, and under the publish lock: keep it quick, and only read.
"""

from harvest_assets.digest.days import Period
from harvest_assets.digest.model import Extra
from harvest_assets.store.discovery import modules_in
from harvest_assets.store.home import Home
from harvest_assets.store.lake_views import Database


def extras(home: Home, db: Database, period: Period) -> list[Extra]:
    return [found for module in modules_in(__name__) if (found := module.extra(home, db, period)) and found.lines]
