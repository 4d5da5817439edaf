"""Checks on what was published. They import their queries late, so that an idle code location stays small."""

import dagster as dg

from harvest_assets.defs.lineage import lineage_db
from harvest_assets.defs.resources import Scope

_NAMED_FILES = 20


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


# Drift is a warning: what was understood is still worth publishing. Both checks read the publication.
@dg.asset_check(asset="turns", additional_deps=[lineage_db], description="No words or tool calls seem to be lost.")
def records_are_understood(scope: Scope) -> dg.AssetCheckResult:
    from harvest_assets.sources.drift import poorly_understood, unknown_shares
    from harvest_assets.store.lineage import read_lineage

    with read_lineage(scope.home) as db:
        shares, files = unknown_shares(db), poorly_understood(db)
    return dg.AssetCheckResult(
        passed=not files,
        severity=dg.AssetCheckSeverity.WARN,
        metadata={
            "files": list(map(str, files[:_NAMED_FILES])),
            "file_count": len(files),
            **{f"unknown_share_{agent}": share for agent, share in shares.items()},
        },
    )


@dg.asset_check(
    asset="intake",
    additional_deps=[lineage_db],
    description="Each agent's newest files still give sessions in which a person speaks.",
)
def new_files_are_understood(scope: Scope) -> dg.AssetCheckResult:
    from harvest_assets.sources.drift import silent_drift
    from harvest_assets.store.lineage import read_lineage

    with read_lineage(scope.home) as db:
        signs = [f"{drift.agent}: {drift.sign} ({drift.source_path})" for drift in silent_drift(db)]
    return dg.AssetCheckResult(passed=not signs, severity=dg.AssetCheckSeverity.WARN, metadata={"signs": signs})
