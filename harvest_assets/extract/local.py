"""The keyless extractor: the ranker reads every human turn, and the likeliest become findings."""

from collections.abc import Iterator
from itertools import chain, takewhile

from harvest_assets.extract.fixes import find_fixes
from harvest_assets.extract.protocol import Confidence, Finding, Passage, Quote, SeenTurn
from harvest_assets.extract.ranker.cues import is_about_to_act, signals_in
from harvest_assets.extract.ranker.features import Prompt
from harvest_assets.extract.ranker.scoring import Reading, categorize, guess_kind, read_prompt
from harvest_assets.extract.ranker.statement import Statement, is_outright_rule, state_lesson

# docs/ranker.md gives the share of real prompts above each score, and how many of those are lessons.
CANDIDATE_SCORE = 0.035
MEDIUM_SCORE = 0.35
HIGH_SCORE = 0.8
CONTEXT_CHARS = 240


class LocalExtractor:
    name = "local"
    version = "2"

    def extract(self, passage: Passage) -> Iterator[Finding]:
        for turn, prompt, agent_turn in new_prompts(passage):
            for reading, statement in _lessons_in(prompt):
                yield _finding(turn, reading, statement, agent_turn)
        yield from find_fixes(passage)


def _finding(turn: SeenTurn, reading: Reading, statement: Statement, agent_turn: SeenTurn | None) -> Finding:
    return Finding(
        kind=guess_kind(statement.text),
        text=statement.text,
        category=categorize(statement.text),
        origin="human",
        confidence=_confidence(statement, reading),
        score=reading.score,
        quotes=[Quote(turn.turn_id, statement.quote)],
        signals=signals_in(statement.quote),
        standalone=statement.standalone,
        context=_context(agent_turn) if agent_turn else "",
        features=list(reading.features),
    )


def _lessons_in(prompt: Prompt) -> Iterator[tuple[Reading, Statement]]:
    """The best sentence, and a second one only when it is worth reviewing by itself."""
    readings = read_prompt(prompt)
    if not readings or readings[0].score < CANDIDATE_SCORE:
        return
    best = state_lesson(prompt.text, readings[0])
    yield readings[0], best
    for reading in takewhile(lambda reading: reading.score >= MEDIUM_SCORE, readings[1:]):
        other = state_lesson(prompt.text, reading)
        if set(other.positions).isdisjoint(best.positions) and other.text != best.text:
            yield reading, other
            return


def new_prompts(passage: Passage) -> Iterator[tuple[SeenTurn, Prompt, SeenTurn | None]]:
    """Each human turn past the overlap, with the agent's last turn before it."""
    first_new = len(passage.earlier) + passage.overlap
    opens_session = passage.earlier_prompts == 0
    agent_turn: SeenTurn | None = None
    interrupted = False
    for at, turn in enumerate(chain(passage.earlier, passage.turns)):
        if turn.speaker == "assistant" and turn.text.strip():
            agent_turn, interrupted = turn, False
        elif turn.kind == "interruption":
            interrupted = True
        elif turn.speaker == "human" and at >= first_new:
            before = agent_turn.text if agent_turn and agent_turn.kind == "message" else ""
            mid_work = interrupted or bool(
                agent_turn and (agent_turn.kind == "tool_call" or is_about_to_act(agent_turn.text))
            )
            # Queued words, answers and approvals also come mid-work, but let the agent go on.
            stopped_agent = turn.kind == "rejection" or (turn.kind == "prompt" and mid_work)
            yield turn, Prompt(turn.text, before, opens_session, stopped_agent, passage.headless), agent_turn
            opens_session = False


def _confidence(statement: Statement, reading: Reading) -> Confidence:
    if reading.score >= HIGH_SCORE and is_outright_rule(statement, reading):
        return "high"
    return "medium" if reading.score >= MEDIUM_SCORE else "low"


def _context(agent_turn: SeenTurn) -> str:
    """The end of what the agent said, or the start of the call that it made."""
    if agent_turn.kind == "tool_call":
        call = " ".join((agent_turn.command or agent_turn.text).split())
        return call if len(call) <= CONTEXT_CHARS else call[:CONTEXT_CHARS] + "…"
    message = " ".join(agent_turn.text.split())
    return message if len(message) <= CONTEXT_CHARS else "…" + message[-CONTEXT_CHARS:].split(" ", 1)[-1]
