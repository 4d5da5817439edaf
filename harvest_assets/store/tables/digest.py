"""The shapes of the digest's assets. Neither is a published table."""

from harvest_assets.store.schema import Column, Table

DIGEST_DAYS = Table(
    "digest_days",
    "One row per recent day that has turns, in the user's time zone. New turns mark its digest as out of date.",
    [
        Column("day", str, "As YYYY-MM-DD."),
        Column("turns_hash", str, "A hash of the day's turns."),
        Column("built_from", str, "That hash when a run last wrote the day's digest."),
        Column("notified_at", str, "When its notification was sent."),
    ],
)
DIGEST_FINDINGS = Table(
    "daily_digest",
    "A day's page under `digests/`, in the user's time zone. A row is one finding of its JSON twin.",
    [
        Column("slug", str, "The same on every day."),
        Column("category", str, "`tool-failure`, `latency`, `context-pressure`, `auth-env`, …"),
        Column("severity", str, "`high`, `medium` or `low`."),
        Column("confidence", str, "`high` from three occurrences, `medium` for two, else `low`."),
        Column("pattern", str, "How often, and where."),
        Column("impact", str, "What it cost."),
        Column("destination", str, "`knowledge`, `skill`, `issue-draft`, `no-action`, …"),
        Column("next_step", str, "The smallest one."),
        Column("needs_approval", bool, "That step changes access or installs something, or is seen by others."),
    ],
)
