"""A backup cannot undo a `forget`, consent withdrawn, money spent, or what Harvest has written outside the store."""

import re
import sqlite3

from harvest_assets.admin.forget import forget
from harvest_assets.ingest.session_ids import transcripts_of_project
from harvest_assets.store.config_file import merge_settings
from harvest_assets.store.home import Home
from harvest_assets.store.ledger import Ledger, open_ledger, transaction
from harvest_assets.store.ledger_check import garbled_value
from harvest_assets.store.ledger_damage import is_out_of_reach
from harvest_assets.store.tracking import Tracking

_FORGOTTEN = (
    "INSERT OR IGNORE INTO main.forgotten_sessions SELECT * FROM live.forgotten_sessions",
    "INSERT OR IGNORE INTO main.forgotten_projects SELECT * FROM live.forgotten_projects",
    "INSERT OR REPLACE INTO main.forgotten_turns SELECT * FROM live.forgotten_turns",
)
# A store in use knows what was removed since. A new one does not.
_TRACKED = (
    "DELETE FROM main.tracked WHERE included AND :in_use",
    "INSERT OR REPLACE INTO main.tracked SELECT * FROM live.tracked",
)
_WRITTEN_OUTSIDE = (
    "DELETE FROM main.connected_files WHERE :in_use",
    "DELETE FROM main.exports WHERE :in_use",
    "INSERT OR REPLACE INTO main.connected_files SELECT * FROM live.connected_files",
    "INSERT OR REPLACE INTO main.exports SELECT * FROM live.exports",
    "INSERT OR REPLACE INTO main.exported_files SELECT * FROM live.exported_files",
)
# Drafts stay, and `forget` must still find them.
_DRAFTED = ("INSERT OR IGNORE INTO main.digest_sources SELECT * FROM live.digest_sources WHERE instr(file, '/')",)
# They get new ids, since the backup may be of another store.
_SPENT = (
    """
    INSERT INTO main.model_calls
    SELECT NULL, started_at, day, purpose, project, extractor, model, billing, usd, settled,
           input_tokens, output_tokens, web_searches
    FROM live.model_calls WHERE started_at NOT IN (SELECT started_at FROM main.model_calls) ORDER BY call_id
    """,
)
_PROTECTIONS = ("redaction.patterns", "models.skip_projects", "models.skip_sessions")


def keep_later_choices(home: Home, staged: Home, in_use: bool) -> list[str]:
    """Carries them from the store into the unpacked backup. Returns remarks for the user."""
    remarks = []
    if in_use and staged.config.exists() and not home.config.exists():
        remarks.append("This store had no settings, so it takes the backup's. See: harvest config list")
    elif kept := merge_settings(home, staged, _PROTECTIONS, fill_in=not in_use):
        remarks.append(f"This store's own settings stay, where the backup has others: {', '.join(kept)}.")
    with open_ledger(staged) as restored:
        forgotten_before, tracked_before = _forgotten_projects(restored), _tracked(restored)
        # Each on its own, so that one damaged table does not cost the others.
        tombstones = [_carry(home, staged, (statement,), in_use) for statement in _FORGOTTEN]
        carried = {"forgot": all(tombstones)}
        _forget_again(staged, restored, _forgotten_projects(restored) - forgotten_before)
        # After forgetting, which untracks a project that the user may have tracked again.
        for what, statements in {"untracked": _TRACKED, "spent": _SPENT, "exported": _WRITTEN_OUTSIDE}.items():
            carried[what] = _carry(home, staged, statements, in_use)
        if any(home.drafts.glob("*")) and not _carry(home, staged, _DRAFTED, in_use):
            remarks.append(f"`forget` may miss the drafts in {home.drafts}: their sources were lost.")
        restored.execute("UPDATE exports SET due = 1")
        if tracked_before - _tracked(restored):
            remarks.append("Tracking stays as this store has it, not as the backup does. See: harvest projects")
    if unknown := [what for what, is_carried in carried.items() if not is_carried]:
        remarks.append(
            f"The damaged ledger could not tell what you {' or '.join(unknown)} since the backup: that may be undone."
        )
    return remarks


def _carry(home: Home, staged: Home, statements: tuple[str, ...], in_use: bool) -> bool:
    """A damaged ledger gives what it can. A locked one, or a full disk, must stop the restore."""
    try:
        # On a connection of its own: while the live ledger is attached, its damage or its locks would stop any write.
        with open_ledger(staged) as restored:
            restored.execute("ATTACH ? AS live", (str(home.ledger),))
            if not restored.execute("PRAGMA live.user_version").fetchone()[0]:
                return False
            with transaction(restored):
                for statement in statements:
                    restored.execute(statement, {"in_use": in_use})
                if damage := garbled_value(restored, set(re.findall(r"main\.(\w+)", " ".join(statements)))):
                    raise sqlite3.DatabaseError(damage)
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        if is_out_of_reach(error):
            raise
        return False
    return True


def _tracked(ledger: Ledger) -> set[tuple[str, str]]:
    return {(rule.path, rule.agent) for rule in Tracking(ledger).rules if rule.included}


def _forgotten_projects(ledger: Ledger) -> set[tuple[str, str]]:
    return set(map(tuple, ledger.execute("SELECT path, forgotten_at FROM forgotten_projects")))


def _forget_again(staged: Home, restored: Ledger, projects: set[tuple[str, str]]) -> None:
    for project, at in sorted(projects):
        forget(staged, restored, transcripts_of_project(restored, project), project, at)
    revived = restored.execute("SELECT t.* FROM transcripts t JOIN forgotten_sessions USING (session_id)").fetchall()
    if revived:
        forget(staged, restored, revived)
