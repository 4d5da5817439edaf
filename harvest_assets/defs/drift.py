"""Catches the usual failure of a changed format: reading nothing, and saying nothing."""

import dagster as dg

from harvest_assets.defs.lineage import lineage_db
from harvest_assets.defs.resources import Scope


@dg.asset_check(asset=lineage_db, description="Each agent's newest files still give sessions in which a person speaks.")
def new_files_are_understood(scope: Scope) -> dg.AssetCheckResult:
    from harvest_assets.sources.drift import silent_drift
    from harvest_assets.store.lineage import read_lineage

    with read_lineage(scope.home) as db:
        signs = [f"{drift.agent}: {drift.sign}" for drift in silent_drift(db)]
    return dg.AssetCheckResult(passed=not signs, metadata={"signs": signs})
