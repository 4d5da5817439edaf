"""Checks on what was published. They import their queries late, so that an idle code location stays small."""

import dagster as dg

from harvest_assets.defs.lineage import lineage_db
from harvest_assets.defs.resources import Scope


def _none_of(rows: int) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(passed=rows == 0, metadata={"failing_rows": rows})


@dg.asset_check(asset=lineage_db, description="No session, turn, chunk, candidate or learning shares its id.")
def ids_are_unique(scope: Scope) -> dg.AssetCheckResult:
    from harvest_assets.work.integrity import repeated_ids

    return _none_of(repeated_ids(scope.home))


@dg.asset_check(asset=lineage_db, description="Every quote occurs, word for word, in the turn that it cites.")
def quotes_exist(scope: Scope) -> dg.AssetCheckResult:
    from harvest_assets.work.integrity import false_quotes

    return _none_of(false_quotes(scope.home))


@dg.asset_check(asset=lineage_db, description="Both ends of every edge exist.")
def edges_resolve(scope: Scope) -> dg.AssetCheckResult:
    from harvest_assets.work.integrity import dangling_edges

    return _none_of(dangling_edges(scope.home))


@dg.asset_check(asset=lineage_db, description="Each agent's reader understands nearly all of its records.")
def records_are_understood(scope: Scope) -> dg.AssetCheckResult:
    from harvest_assets.sources.drift import UNKNOWN_SHARE_LIMIT, unknown_shares
    from harvest_assets.store.lineage import read_lineage

    with read_lineage(scope.home) as db:
        shares = unknown_shares(db)
    return dg.AssetCheckResult(
        passed=all(share <= UNKNOWN_SHARE_LIMIT for share in shares.values()),
        metadata={f"unknown_share_{agent}": share for agent, share in shares.items()},
    )


@dg.asset_check(asset=lineage_db, description="Each agent's newest files still give sessions in which a person speaks.")
def new_files_are_understood(scope: Scope) -> dg.AssetCheckResult:
    from harvest_assets.sources.drift import silent_drift
    from harvest_assets.store.lineage import read_lineage

    with read_lineage(scope.home) as db:
        signs = [f"{drift.agent}: {drift.sign}" for drift in silent_drift(db)]
    return dg.AssetCheckResult(passed=not signs, metadata={"signs": signs})
