"""The what, how and why questions that the person asked, each with the agent's explanation. The cues are English."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from harvest_assets.extract.ranker.sentences import typed_sentences
from harvest_assets.research.explanations import Explanation, read_explanation
from harvest_assets.research.targets import LONGEST_TERM
from harvest_assets.search.words import telling_words
from harvest_assets.store.lake_views import Database
from harvest_assets.store.lineage import Row, fetch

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
    """Newest first, for each `wanted` question. Of the agent's replies up to the next prompt, the best explanation."""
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
