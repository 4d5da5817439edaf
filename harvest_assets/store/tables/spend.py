"""What model calls cost, and what their answers gave."""

from harvest_assets.store.schema import Column, Published, Table
from harvest_assets.store.tables.transcripts import SESSION_ID, TRANSCRIPT_ID

SPEND = Table(
    "spend",
    "One row per day, project, model and purpose on which Harvest called a model.",
    [
        Column("day", str, "In the user's time zone, as YYYY-MM-DD."),
        Column("project", str, "Null when the call concerned no single project, or the project is forgotten."),
        Column("extractor", str, "What made the calls."),
        Column("model", str, "The model asked."),
        Column("purpose", str, "`extraction`, `judging`, `digest`, `research`, …"),
        Column("calls", int, "Calls, failed ones included."),
        Column("input_tokens", int, "As reported, cached ones included."),
        Column("output_tokens", int, "As reported."),
        Column("web_searches", int, "As reported."),
        Column("usd", float, "Dollars that count against the caps. Zero on a subscription."),
        Column("reserved_usd", float, "The part of `usd` that is a worst case: open batches, and calls cut off."),
    ],
)
MODEL_ANSWERS = Table(
    "model_answers",
    "One row per transcript of each packet that a model has read. Dropped rules count on the first.",
    [
        Column("request_key", str, "The packet: a hash of its lines, project and reader."),
        TRANSCRIPT_ID,
        SESSION_ID,
        Column("extractor", str, "What made the call, or `agent` for `harvest read`."),
        Column("model", str, "The model that answered."),
        Column("findings", int, "Rules that became candidates in this transcript."),
        Column("misquoted", int, "Rules dropped because they cite no line of the packet."),
        Column("malformed", int, "Rules dropped for being empty, too long, or too many."),
        Column("repeated", int, "Rules dropped because they were given before, on the same lines."),
        Column("unknown_files", int, "File names dropped because this transcript shows no such file."),
    ],
)
_SPEND = """
SELECT day, project, extractor, model, purpose, count(*) AS calls, sum(input_tokens) AS input_tokens,
       sum(output_tokens) AS output_tokens, sum(web_searches) AS web_searches, round(sum(usd), 6) AS usd,
       round(sum(usd * (1 - settled)), 6) AS reserved_usd
FROM ledger.model_calls GROUP BY ALL ORDER BY ALL
"""

LAKE = (MODEL_ANSWERS,)
PUBLISHED = (Published(SPEND, _SPEND), Published(MODEL_ANSWERS, "FROM lake.model_answers", view=True))
