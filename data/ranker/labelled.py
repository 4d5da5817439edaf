"""Reads labelled real prompts, and fits the last stage on them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import click
import msgspec

from harvest_assets.extract.ranker.cues import is_about_to_act
from harvest_assets.extract.ranker.features import Features, Prompt, WordModel, describe
from harvest_assets.extract.ranker.scoring import fit, log_odds, probability
from harvest_assets.extract.ranker.sentences import typed_sentences

# What each feature is expected to be worth. A few dozen real lessons can correct these, but not replace them.
PRIOR = Features(
    bias=-3.8,
    wording=1.2,
    standing=1.5,
    outright=1.2,
    instructions_file=2.0,
    remember=1.0,
    obligation=0.3,
    reason=0.3,
    specifics=-0.7,
    report_prose=-1.0,
    negation=0.3,
    house_way=0.8,
    preference=0.8,
    decision=1.2,
    reproach=1.0,
    prohibition=0.4,
    way_of_working=0.7,
    every_case=0.6,
    choice=0.7,
    surroundings=0.8,
    looks=-1.2,
    past_event=-0.6,
    thinking_aloud=-0.4,
    points_back=-0.4,
    scripted=-2.5,
    for_now=-1.0,
    question=-0.3,
    fragment=-1.5,
    length=-0.7,
    pasted=-1.0,
    opens_session=-0.5,
    stopped_agent=0.5,
    headless=-0.7,
)
STIFFNESS = 3.0
# Borderline prompts outnumber lessons and resemble them, so they steady the fit.
TARGETS = {"durable": 1.0, "borderline": 0.5, "none": 0.0}


class Row(msgspec.Struct):
    repo: str
    session: str
    text: str
    before: str
    label: Literal["durable", "borderline", "none"]


class Labelled(NamedTuple):
    row: Row
    sentences: list[Features]  # Empty when nothing in the prompt was typed.

    @property
    def durable(self) -> bool:
        return self.row.label == "durable"

    @property
    def borderline(self) -> bool:
        return self.row.label == "borderline"

    def best(self, coefficients: Sequence[float]) -> Features:
        return max(self.sentences, key=lambda features: probability(features, coefficients))

    def score(self, coefficients: Sequence[float]) -> float:
        return probability(self.best(coefficients), coefficients) if self.sentences else 0.0


def read_labelled(path: Path, model: WordModel) -> list[Labelled]:
    """The prompts of a JSON Lines file, in session order."""
    labelled, sessions = [], set()
    for row in _read_rows(path):
        prompt = Prompt(row.text, row.before, row.session not in sessions, is_about_to_act(row.before))
        sessions.add(row.session)
        labelled.append(Labelled(row, describe(prompt, typed_sentences(row.text, row.before), model)))
    return labelled


def fit_last_stage(prompts: Sequence[Labelled]) -> dict[str, float]:
    """A label is a whole prompt's, so it goes to the sentence that the prior likes best."""
    typed = [prompt for prompt in prompts if prompt.sentences]
    fitted = fit([(prompt.best(PRIOR), TARGETS[prompt.row.label]) for prompt in typed], PRIOR, STIFFNESS)
    calibrated = _calibrate(fitted, [prompt for prompt in typed if not prompt.borderline])
    return {name: round(coefficient, 3) for name, coefficient in zip(Features._fields, calibrated, strict=True)}


def _calibrate(coefficients: Sequence[float], prompts: Sequence[Labelled]) -> list[float]:
    """Keeps the order, and makes a score the chance of a lesson, which the borderline targets had inflated."""
    scored = [((1.0, log_odds(prompt.best(coefficients), coefficients)), prompt.durable) for prompt in prompts]
    shift, scale = fit(scored, (0.0, 1.0), STIFFNESS)
    bias, *others = (scale * coefficient for coefficient in coefficients)
    return [bias + shift, *others]


def _read_rows(path: Path) -> Iterator[Row]:
    with path.open(encoding="utf-8-sig") as lines:
        for number, line in enumerate(lines, start=1):
            if not line.strip():
                continue
            try:
                yield msgspec.json.decode(line, type=Row)
            except msgspec.DecodeError as error:
                raise click.ClickException(f"{path}, line {number}: {error}") from error
