"""What no model may see: the sessions and projects that the user withholds, and the account's name."""

import json
import re
from collections.abc import Collection, Iterable

from harvest_assets.ingest.manifest import is_redacted
from harvest_assets.models.protocol import Wait
from harvest_assets.store import lake
from harvest_assets.store.file_paths import is_within
from harvest_assets.store.home import Home
from harvest_assets.store.ids import stable_id
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.redaction import without_home_names
from harvest_assets.store.settings.sections import ModelSettings
from harvest_assets.store.tracking import Tracking, tracking_of_handed_in, typed_path

_ALL = """
SELECT transcript_id, session_id, identity ->> 'parent_session_id', subagent, agent, imported, project, cwd, own_project
FROM transcripts
"""
_OF_SESSIONS = f"{_ALL} WHERE session_id IN (SELECT value FROM json_each(?))"


def withheld_transcripts(home: Home, ledger: Ledger, session_ids: Collection[str] | None = None) -> set[str]:
    """The transcripts that no model may see, among the transcripts of these sessions, or of all."""
    left_out, tracking, of_imports = _LeftOut(home, ledger), Tracking(ledger), tracking_of_handed_in(ledger)
    rows = ledger.execute(_ALL) if session_ids is None else ledger.execute(_OF_SESSIONS, (json.dumps([*session_ids]),))
    return {
        key
        for key, session_id, parent, subagent, agent, imported, project, *folders in rows
        if left_out.covers([project, *folders], [session_id, parent] if subagent and parent else [session_id])
        or not (of_imports if imported else tracking).rule_for(agent, *folders)
    }


def withheld_sessions(home: Home, ledger: Ledger) -> frozenset[str]:
    """The sessions with any transcript that no model may see."""
    keys = withheld_transcripts(home, ledger)
    rows = ledger.execute("SELECT transcript_id, session_id FROM transcripts")
    return frozenset(session_id for key, session_id in rows if key in keys)


def left_out_wait(
    home: Home, ledger: Ledger, project: str | None, session_ids: Collection[str] = (), listing: str = lake.PUBLISHED
) -> Wait | None:
    """Why text from these sessions, and from the files of this listing, may not go to a model now."""
    if _LeftOut(home, ledger).covers([project], session_ids) or withheld_transcripts(home, ledger, session_ids):
        reason = "`untrack`, models.skip_projects or models.skip_sessions keeps this from models"
        return Wait(reason, holds_all=False)
    if not is_redacted(home, ledger, lake.read_listing(home, listing, any_layout=True)):
        return Wait("stored text is not yet redacted by the new rules. To do that: harvest run")
    return None


def withheld_paths(home: Home, ledger: Ledger, paths: Iterable[str]) -> set[str]:
    """The paths in a folder that is skipped or left out."""
    left_out, tracking = _LeftOut(home, ledger), tracking_of_handed_in(ledger)
    return {path for path in paths if left_out.covers([path], ()) or not tracking.rule_for(None, path)}


def withholding_mark(home: Home, ledger: Ledger) -> str:
    """Changes with anything that decides what is withheld."""
    settings = ModelSettings.load(home)
    rules = sorted((rule.path, rule.agent, rule.included) for rule in Tracking(ledger).rules)
    joined = sorted(map(tuple, ledger.execute("SELECT folder, project FROM joined_folders")))
    return stable_id(settings.skip_projects, settings.skip_sessions, rules, joined)


class _LeftOut:
    def __init__(self, home: Home, ledger: Ledger) -> None:
        settings = ModelSettings.load(home)
        self._folders = [typed_path(folder) for folder in settings.skip_projects]
        self._sessions = tuple(filter(None, settings.skip_sessions))
        # Joined folders share their lessons, so one that is skipped keeps its whole project from models.
        joined = ledger.execute("SELECT folder, project FROM joined_folders").fetchall()
        self._projects = {name for folder, name in joined if any(is_within(folder, path) for path in self._folders)}
        # A skipped subfolder stays skipped when its repository moves, and in its other clones.
        parts = {
            (name, path[len(folder) :]) for folder, name in joined for path in self._folders if is_within(path, folder)
        }
        self._folders += [folder + part for folder, name in joined for project, part in parts if project == name]

    def covers(self, folders: Iterable[str | None], session_ids: Iterable[str]) -> bool:
        return any(session_id.startswith(self._sessions) for session_id in session_ids) or any(
            folder in self._projects or any(is_within(folder, skipped) for skipped in self._folders)
            for folder in filter(None, folders)
        )


# Hides the person's account name from models, and finds the words that a model quotes in that form.

_HIDDEN_LOGIN = "user@host"
# Only what follows tells a shell prompt from `ssh deploy@prod` or `react@latest`, which a lesson may be about.
_REST_OF_PROMPT = (
    r":[~/][^\n$#]{0,200}[$#](?:\s|\\n|$)",  # Debian: ada@laptop:~/shop$
    r" [^\n\]]{1,80}\][$#]",  # Fedora, Arch: [ada@laptop shop]$
    r" \S{1,80} %(?:\s|\\n|$)",  # macOS: ada@Adas-MacBook shop %
    r" [~/]\S{0,200}(?: \(\S{1,80}\))?>",  # fish: ada@laptop ~/shop (main)>
    r" MINGW\d\d ",  # Git Bash
)
_STARTS_WORD = r"(?:(?<![\w.@/-])(?!(?<=\\)n)|(?<=\\n))"  # In JSON, a line starts after `\n`.
# The host goes too, as it is often named after its owner.
_LOGIN = re.compile(rf"{_STARTS_WORD}\w[\w.-]{{0,63}}@\w[\w.-]{{0,63}}(?={'|'.join(_REST_OF_PROMPT)})")
_HIDDEN_HOME_NAME = re.compile(r"(?i)((?:users|home)(?:[\\/-]|%2F|%5C)+)user")
_ANY_NAME = r"\w(?:[\w.-]*\w)?(?: \w(?:[\w.-]*\w)?){0,2}?"


def without_account_names(text: str) -> str:
    """Hides the account name in home folders and in pasted shell prompts."""
    return _LOGIN.sub(_HIDDEN_LOGIN, without_home_names(text))


def with_any_names(word: str) -> str:
    """A pattern for what this word was before the names in it were hidden."""
    return f"(?:{_LOGIN.pattern}|{_HIDDEN_LOGIN})".join(map(_with_any_home_name, word.split(_HIDDEN_LOGIN)))


def _with_any_home_name(word: str) -> str:
    parts = _HIDDEN_HOME_NAME.split(word)  # Every second part is a folder that a hidden name followed.
    return "".join(re.escape(part) + _ANY_NAME * (number % 2) for number, part in enumerate(parts))
