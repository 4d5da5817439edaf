"""What may deserve research: open questions, and topics that keep coming up."""

from harvest_assets.research.queue import same_term
from harvest_assets.research.targets import LONGEST_TERM
from harvest_assets.store.lake_views import Database
from harvest_assets.store.ledger import Ledger
from harvest_assets.store.lineage import Row, fetch

LEAST_SESSIONS = 3
_QUESTIONS = """
SELECT min(text) AS term, 'question' AS kind, project, count(DISTINCT session_id) AS sessions
FROM candidates JOIN sessions USING (session_id)
WHERE kind = 'question' AND length(text) <= $longest AND ($project IS NULL OR project = $project)
GROUP BY project, lower(text) ORDER BY sessions DESC, max(ts) DESC, term
"""
# A compound name in backticks, or the two words after an article.
_TOPIC = r"`[A-Za-z]{2,30}[A-Z_-][\w-]{2,30}`|\b(?:[Tt]he|[Aa]n?|[Oo]ur) [A-Za-z][\w-]{2,29} [A-Za-z][\w-]{2,29}\b"
_TOPICS = r"""
WITH spoken AS (
    SELECT project, session_id, speaker, text, unnest(regexp_extract_all(text, $topic)) AS found
    FROM turns JOIN sessions USING (session_id)
    WHERE (speaker = 'human' OR (speaker = 'assistant' AND kind = 'message'))
        AND ($project IS NULL OR project = $project)
), named AS (SELECT *, trim(regexp_replace(found, '^\w+ ', ''), '`') AS name FROM spoken)
SELECT mode(name ORDER BY name) AS term, 'topic' AS kind,
    if(count(DISTINCT project) = 1, min(project), NULL) AS project, count(DISTINCT session_id) AS sessions
FROM named WHERE NOT list_has_any(string_split(lower(name), ' '), $plain_words)
GROUP BY lower(name) HAVING sessions >= $least
    -- A template counts once. A phrase that each session only drops in passing is ordinary language.
    AND count(DISTINCT text) >= if(bool_or(starts_with(found, '`')), $least, floor(1.5 * sessions) + 1)
ORDER BY bool_or(speaker = 'human') DESC, count(*) DESC, term
"""
_PLAIN_WORDS = """
about above actual after again all already also and any are back been before being best but can change changes code
correct could current did does doesn each entire exact existing false few file files first fix following for from full
has have here how into isn issue its just key last latest like looks main more most must need needs new next nil none
not now null old one only original other our out over previous real relevant remaining right root same second should
shows single specific still such than that the then there these they this true two under use used user uses was way
were what when where which while whole will with without works would wrong you your
"""


def suggestions(db: Database, ledger: Ledger, project: str | None) -> list[Row]:
    """Each has `term`, `kind`, `project` and `sessions`. None is a target already, or was dropped as one."""
    questions = fetch(db, _QUESTIONS, {"project": project, "longest": LONGEST_TERM})
    wanted = {"project": project, "topic": _TOPIC, "plain_words": _PLAIN_WORDS.split(), "least": LEAST_SESSIONS}
    return [
        row for row in (*questions, *fetch(db, _TOPICS, wanted)) if not same_term(ledger, row["term"], row["project"])
    ]
