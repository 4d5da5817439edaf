"""What reading a transcript gives."""

from datetime import datetime

from harvest_assets.store.schema import Column, Published, Table

TRANSCRIPT_ID = Column("transcript_id", str, "The transcript: a session's main file, or one of its subagents'.")
SESSION_ID = Column("session_id", str, "The agent's own id of the session.")
AGENT = Column("agent", str, "The source that read it: `claude`, `codex`, …")
SOURCE_PATH = Column("source_path", str, "The agent's file, which may since have been deleted.")
LINE = Column("line", int, "Line in that file, from 1.")
TOKENS = [
    Column("input_tokens", int, "Input tokens that were not cached."),
    Column("output_tokens", int, "Output tokens."),
    Column("cache_read_tokens", int, "Input tokens read from the cache."),
    Column("cache_write_tokens", int, "Input tokens written to the cache."),
]
FACTS = [
    Column("agent_version", str, "The agent's version, as last recorded."),
    Column("branch", str, "The git branch, as last recorded."),
    Column("model", str, "The model, as last recorded."),
    Column("title", str, "The agent's title for the session, or else one made from its opening."),
    Column("headless", bool, "A script ran the agent, so a program may have written the prompts."),
]

RAW_TRANSCRIPTS = Table(
    "raw_transcripts",
    "One row per archived transcript that is mined. It belongs to the UTC day of its first timestamp.",
    [
        TRANSCRIPT_ID,
        SESSION_ID,
        AGENT,
        Column("day", str, "Its partition, as YYYY-MM-DD."),
        SOURCE_PATH,
        Column("subagent", bool, "Another agent, not a person, gave the orders."),
        Column("bytes", int, "Size of what is archived, before compression."),
        Column("lines", int, "Lines archived."),
    ],
)
TRANSCRIPT_FACTS = Table("transcript_facts", "What a transcript says of its session.", [TRANSCRIPT_ID, *FACTS])
TURNS = Table(
    "turns",
    "One row per block of speech, redacted. A record that a fork copied appears once.",
    [
        Column("turn_id", str, "A hash of the record's own identity."),
        TRANSCRIPT_ID,
        SESSION_ID,
        Column("seq", int, "Sorts the turns of a transcript. It has gaps."),
        SOURCE_PATH,
        Column("generation", int, "Which version of a rewritten file holds the line, from 1."),
        LINE,
        Column("byte_start", int, "Offset of that line in the uncompressed file."),
        Column("byte_end", int, "Offset just past it."),
        Column("ts", datetime, "When it was said; the time of the record before, if it has none."),
        Column("speaker", str, "`human`, `assistant`, `tool` or `harness`."),
        Column("kind", str, "How it was said: `prompt`, `rejection`, `queued`, `tool_call`, `compaction`, …"),
        Column("text", str, "The text. A long one keeps its head and tail."),
        Column("chars", int, "Length of the text before it was trimmed."),
        Column("action", str, "What the person did here, whoever the speaker: a `choice`, `shell` or `command`."),
    ],
    filed_apart=("speaker", "human"),
)
TOOL_CALLS = Table(
    "tool_calls",
    "One row per tool call, paired with its result.",
    [
        Column("turn_id", str, "The turn that made the call."),
        TRANSCRIPT_ID,
        SESSION_ID,
        Column("result_turn_id", str, "The turn that holds the result, if one came."),
        Column("ts", datetime, "When it was called."),
        Column("tool", str, "The agent's name for the tool."),
        Column("command", str, "The command line, for a shell."),
        Column(
            "outcome",
            str,
            "`ok`, `failed`, `rejected` (by the person), `prevented` (by a guard), `cancelled` or `unknown`.",
        ),
        Column("failed", bool, "The tool itself failed."),
        Column("exit_code", int, "The command's exit status, where recorded."),
        Column("seconds", float, "Time until the result, including any wait for permission."),
        Column("output_chars", int, "Length of the whole result."),
        Column("reads", list[str], "Files that it read, as absolute paths where the folder is known."),
        Column("writes", list[str], "Files that it changed."),
    ],
)
FILE_MENTIONS = Table(
    "file_mentions",
    "The words of human turns that look like files.",
    [
        Column("turn_id", str, "The turn."),
        TRANSCRIPT_ID,
        SESSION_ID,
        Column("mention", str, "As it was typed."),
        Column("path", str, "What it means from the session's working folder."),
    ],
)
TOKEN_USAGE = Table(
    "token_usage",
    "One row per model reply, however many records and forks repeat it.",
    [
        Column("usage_id", str, "A hash of the reply's identity."),
        TRANSCRIPT_ID,
        SESSION_ID,
        Column("ts", datetime, "When the reply came."),
        Column("model", str, "The model that replied."),
        *TOKENS,
    ],
)
SKIPPED_RECORDS = Table(
    "skipped_records",
    "One row per line or record that gave nothing. It never quotes content.",
    [
        TRANSCRIPT_ID,
        SESSION_ID,
        AGENT,
        SOURCE_PATH,
        LINE,
        Column(
            "problem", str, "`unreadable`; `unknown` if words or tool calls may be lost; `ignored` for new bookkeeping."
        ),
        Column("reason", str, "What was wrong."),
        Column("shape", str, "The keys and types of an unknown record."),
    ],
)
COPIES = Table(
    "copies",
    "Turns and replies that a transcript copied from another, which owns them.",
    [TRANSCRIPT_ID, Column("copy_id", str, "A turn_id or a usage_id.")],
)
SESSIONS = Table(
    "sessions",
    "One row per mined session, with its subagents.",
    [
        SESSION_ID,
        AGENT,
        Column("project", str, "The repository or folder, or one that it is joined with. Null when unresolved."),
        Column("unresolved", str, "Why the project is null."),
        Column("cwd", str, "The recorded working folder."),
        Column("checkout", str, "The root of the clone or worktree that holds `cwd`."),
        Column("started_at", datetime, "Its first timestamp."),
        Column("ended_at", datetime, "The time of its last turn."),
        SOURCE_PATH,
        Column("parent_session_id", str, "The session that it was forked or spawned from, where recorded."),
        Column("subagent", bool, "Another agent started it."),
        Column("imported", bool, "It came from another machine or person."),
        *FACTS,
        Column("turns", int, "Its turns, without those copied from another session."),
        Column("human_turns", int, "How many of them the person typed."),
        *TOKENS,
    ],
)

_TITLED_SESSIONS = """
SELECT s.* REPLACE (coalesce(s.title, t.title) AS title)
FROM lake.sessions s LEFT JOIN lake.session_titles t USING (session_id) ORDER BY started_at, session_id
"""
_VIEWED = (RAW_TRANSCRIPTS, TURNS, TOOL_CALLS, TOKEN_USAGE, SKIPPED_RECORDS)


# Files that never became a transcript.

FILES_NOT_UNDERSTOOD = Table(
    "files_not_understood",
    "Those of each agent's ten newest files in which its reader could not tell the session. It never quotes content.",
    [
        AGENT,
        SOURCE_PATH,
        Column("modified_at", datetime, "When the file last changed."),
        Column("shape", str, "The keys and types of a record that was not understood."),
    ],
)
_SELECT = """
SELECT agent, path AS source_path, to_timestamp(mtime_ns // 1000000000) AS modified_at, shape
FROM ledger.files_not_understood ORDER BY ALL
"""


# The titles that Harvest gives to sessions. They are published in `sessions.title`, where the agent gave none.

SESSION_TITLES = Table(
    "session_titles",
    "One row per session in which anything was said.",
    [SESSION_ID, Column("title", str, "The first thing in it that says what it is about.")],
)


PUBLISHED = [
    Published(FILES_NOT_UNDERSTOOD, _SELECT),
    Published(SESSIONS, _TITLED_SESSIONS),
    *(Published(table, f"FROM lake.{table.name}", view=True) for table in _VIEWED),
]

LAKE = [SESSION_TITLES, *_VIEWED, TRANSCRIPT_FACTS, FILE_MENTIONS, COPIES, SESSIONS]
