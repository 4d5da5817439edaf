"""Reads labelled real prompts, and fits the last stage on them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from harvest_assets.extract.ranker.features import Features, read_prompt
from harvest_assets.extract.ranker.last_stage import fit
from harvest_assets.extract.ranker.weights import WordModel

# What each feature is expected to be worth. A few dozen real lessons can correct these, but not replace them.
PRIOR = Features(
    bias=-3.5,
    wording=1.2,
    standing=1.5,
    outright=2.0,
    memory=1.5,
    house_way=0.8,
    preference=0.8,
    reproach=1.0,
    prohibition=0.4,
    for_now=-1.0,
    question=-0.3,
    fragment=-1.5,
    length=-0.7,
    pasted=-1.0,
    opens_session=-0.5,
    stopped_agent=0.5,
)
STIFFNESS = 3.0


class Row(msgspec.Struct):
    repo: str
    session: str
    text: str
    before: str
    label: Literal["durable", "borderline", "none"]


class Labelled(NamedTuple):
    row: Row
    features: Features | None  # None when nothing in the prompt was typed.
    durable: bool


def read_labelled(path: Path, model: WordModel) -> list[Labelled]:
    """The prompts of a JSON Lines file, in session order, without the borderline ones."""
    labelled, sessions = [], set()
    for row in msgspec.json.Decoder(Row).decode_lines(path.read_bytes()):
        reading = read_prompt(row.text, model, opens_session=row.session not in sessions)
        sessions.add(row.session)
        if row.label != "borderline":
            labelled.append(Labelled(row, reading.features if reading else None, row.label == "durable"))
    return labelled


def fit_last_stage(prompts: Sequence[Labelled]) -> dict[str, float]:
    fitted = fit([(prompt.features, prompt.durable) for prompt in prompts if prompt.features], PRIOR, STIFFNESS)
    return {name: round(coefficient, 3) for name, coefficient in zip(Features._fields, fitted, strict=True)}
