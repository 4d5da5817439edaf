"""What may deserve research: the person's own questions, open ones, and topics that keep coming up."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from harvest_assets.extract.ranker.sentences import typed_sentences
from harvest_assets.research.explanations import LASTING, Explanation, read_explanation
from harvest_assets.research.queue import LONGEST_TERM, same_term, term_key
from harvest_assets.search.index import telling_words
from harvest_assets.store.home import Home
from harvest_assets.store.lake_views import Database
from harvest_assets.store.ledger import open_ledger
from harvest_assets.store.lineage import Row, fetch, read_lineage
from harvest_assets.store.settings.sections import ResearchSettings

# The what, how and why questions that the person asked, each with the agent's explanation. The cues are English.

_LONGEST_PROMPT = 1000  # The reply to a longer one is about much else.
_ASKING = r"(?i)\b(?:what|how|why|explain)"
_PROMPTS = f"""
SELECT turn_id, transcript_id, seq, text, ends FROM (
    SELECT *, lead(seq) OVER (PARTITION BY transcript_id ORDER BY seq) AS ends FROM turns WHERE speaker = 'human'
) JOIN sessions USING (session_id)
WHERE NOT headless AND ($project IS NULL OR project = $project)
    AND length(text) <= {_LONGEST_PROMPT} AND regexp_matches(text, $asking)
ORDER BY ts DESC, turn_id
"""
_REPLIES = """
WITH asked AS (
    SELECT unnest($turn_id::VARCHAR[]) AS prompt_id, unnest($transcript_id::VARCHAR[]) AS transcript_id,
        unnest($seq::BIGINT[]) AS starts, unnest($ends::BIGINT[]) AS ends
)
SELECT prompt_id, turn_id, session_id, t.source_path, line, ts, speaker, text, agent, project, title
FROM turns t JOIN asked USING (transcript_id) JOIN sessions USING (session_id)
WHERE speaker = 'assistant' AND kind = 'message' AND seq > starts AND (ends IS NULL OR seq < ends) ORDER BY seq
"""
_LEAD_IN = re.compile(
    r"^(?:(?:q|question|ok|okay|so|but|and|also|now|hmm+|huh|oh|wait|well|again|then|btw|first of all|\d)\b\W*"
    r"|[^\w`@]+)+",
    re.I,
)
_QUESTION = re.compile(
    r"""(?:^|[,:;]\ |\ -\ |<-\ |\b(?:but|and)\ )
          (?:(?:what|how|why)(?:['’]s|\ (?:is|are|does|do|did|was|can|would|will)(?:n['’]?t)?)\b
           | what\ (?:\w+\ )?(?:happens|creates|triggers|causes|calls|decides|controls)\b)
      | ^(?:why|how\ to)\b | ,\ why\?
      | (?:^|\b(?:you|please)\ )(?:explain|help\ me\ understand)\ (?:to\ )?(?:me\ )?(?:what|how|why|the|that|this)\b""",
    re.IGNORECASE | re.VERBOSE,
)
# What to do now, how far the work is, and why the agent did something: the answer is spent with the session.
_OF_THE_MOMENT = re.compile(
    r"""\b(?:next|left|remaining|missing|progress|status\ of|state\ (?:of|on)|wrong|problem|nit|options?|plan|fix\w*
          |best|better|should\w*|recommend\w*|suggest\w*|think\w*|opinion|your|point|PR|review\w*|failing|this\ branch
          |now|still|again|yet|current\w*|pending|coverage|here|there|those|these|ones|views?|say)\b
      | \bwhat\ do\ I\ (?:need|have)\ to\b | \bwhy\ not\b | \bhow\ much\ (?:work|is)\b
      | \b(?:what|how|why)\ (?:\w+\ )?you\b | \b(?:what|how)\ (?:would|will|did|was)\b | \bwhy\ (?:did|was|were)\b
      | \b(?:what|how)\ (?:can|do|are)\ we\b""",
    re.IGNORECASE | re.VERBOSE,
)
_NO_SUBJECT = re.compile(r"happen\w*|work\w*|mean\w*|explain|exactly|more|understand|help|going|different|like")


class Exchange(NamedTuple):
    question: str
    explanation: Explanation
    reply: Row  # Its `turn_id`, `session_id`, `source_path`, `line`, `ts`, `speaker`, `agent`, `project` and `title`.


def question_in(prompt: str) -> str | None:
    """The first sentence that asks how a named thing is or works, as it was typed but for its lead-in."""
    for sentence in typed_sentences(prompt):
        text = _LEAD_IN.sub("", " ".join(sentence.text.split()))
        has_subject = any(not _NO_SUBJECT.fullmatch(word) for word in telling_words(text))
        if has_subject and len(text) <= LONGEST_TERM and _QUESTION.search(text) and not _OF_THE_MOMENT.search(text):
            return text
    return None


def exchanges(
    db: Database, project: str | None, most_statements: int, wanted: Callable[[str], bool] = bool
) -> Iterator[Exchange]:
    """Each `wanted` question, newest first, with the best explanation among the replies up to the next prompt."""
    prompts = fetch(db, _PROMPTS, {"project": project, "asking": _ASKING})
    asked = [(question, row) for row in prompts if (question := question_in(row["text"])) and wanted(question)]
    replies = defaultdict(list)
    columns = {name: [row[name] for _, row in asked] for name in ("turn_id", "transcript_id", "seq", "ends")}
    for reply in fetch(db, _REPLIES, columns) if asked else ():
        replies[reply["prompt_id"]].append(reply)
    for question, prompt in asked:
        read = [
            Exchange(question, read_explanation(question, row["text"], most_statements), row)
            for row in replies[prompt["turn_id"]]
        ]
        best = max(read, key=lambda exchange: exchange.explanation.weight, default=None)
        if best and best.explanation.statements:
            yield best


LEAST_SESSIONS = 3
_QUESTIONS = """
SELECT min(text) AS term, 'question' AS kind, project, count(DISTINCT session_id) AS sessions,
    false AS answered, min(session_id) AS session_id
FROM candidates JOIN sessions USING (session_id)
WHERE kind = 'question' AND length(text) <= $longest AND ($project IS NULL OR project = $project)
GROUP BY project, lower(text) ORDER BY sessions DESC, max(ts) DESC, term
"""
# A compound name in backticks, or the two words after an article.
_TOPIC = r"`[A-Za-z]{2,30}[A-Z_-][\w-]{2,30}`|\b(?:[Tt]he|[Aa]n?|[Oo]ur) [A-Za-z][\w-]{2,29} [A-Za-z][\w-]{2,29}\b"
# The name that a sentence starts by defining. One that nobody ever defines is ordinary language, as "web app" is.
_DEFINING = r"(?im)(?:^|[.!?] )\W*(?:an? |the )?([\w -]{5,60}?)[`*]* (?:is an?|are the|is the|means|refers to) "
_TOPICS = r"""
WITH spoken AS (
    SELECT project, session_id, speaker, text FROM turns JOIN sessions USING (session_id)
    WHERE (speaker = 'human' OR (speaker = 'assistant' AND kind = 'message'))
        AND ($project IS NULL OR project = $project)
), defined AS (
    SELECT lower(unnest(regexp_extract_all(text, $defining, 1))) FROM spoken
), named AS (
    SELECT *, trim(regexp_replace(found, '^\w+ ', ''), '`') AS name
    FROM (SELECT *, unnest(regexp_extract_all(text, $topic)) AS found FROM spoken)
)
SELECT mode(name ORDER BY name) AS term, 'topic' AS kind,
    if(count(DISTINCT project) = 1, min(project), NULL) AS project, count(DISTINCT session_id) AS sessions,
    false AS answered, min(session_id) AS session_id
FROM named WHERE lower(name) IN (FROM defined) AND NOT list_has_any(string_split(lower(name), ' '), $plain_words)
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


def suggestions(home: Home, project: str | None) -> list[Row]:
    """Each has `term`, `kind`, `project`, `sessions`, `answered` and a `session_id` that says it. None is a target."""
    wanted = {"topic": _TOPIC, "defining": _DEFINING, "plain_words": _PLAIN_WORDS.split(), "least": LEAST_SESSIONS}
    with read_lineage(home) as db:
        rows = [
            *_answered(db, project, ResearchSettings.load(home).statements),
            *fetch(db, _QUESTIONS, {"project": project, "longest": LONGEST_TERM}),
            *fetch(db, _TOPICS, {"project": project, **wanted}),
        ]
    distinct: dict[tuple[str, str | None], Row] = {}
    for row in rows:
        distinct.setdefault((term_key(row["term"]), row["project"]), row)
    with open_ledger(home) as ledger:
        return [row for row in distinct.values() if not same_term(ledger, row["term"], row["project"])]


def _answered(db: Database, project: str | None, most_statements: int) -> Iterator[Row]:
    """The questions that got a lasting explanation, the best first."""
    asked = defaultdict(list)
    for exchange in sorted(exchanges(db, project, most_statements), key=lambda each: -each.explanation.weight):
        asked[term_key(exchange.question), exchange.reply["project"]].append(exchange)
    for best, *others in asked.values():
        if best.explanation.weight >= LASTING:
            yield {
                "term": best.question,
                "kind": "question",
                "project": best.reply["project"],
                "sessions": len({each.reply["session_id"] for each in (best, *others)}),
                "answered": True,
                "session_id": best.reply["session_id"],
            }
