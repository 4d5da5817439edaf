"""Rebuilds the ranker's weights file from the examples in this folder: `python -m data.ranker.rebuild`."""

from pathlib import Path

import click
import msgspec

from data.ranker.habit_model import train_habit_model
from data.ranker.labelled import fit_last_stage, read_labelled
from data.ranker.word_models import read_examples, train_category_models, train_kind_models, train_lesson_model
from harvest_assets.extract.ranker.features import WEIGHTS_FILE, Weights, shipped_weights
from harvest_assets.extract.subjects import HABIT_WEIGHTS


@click.command()
@click.option(
    "--labels",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Labelled real prompts, to refit the last stage. Without them the stored last stage is kept.",
)
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), default=WEIGHTS_FILE)
@click.option("--habits", is_flag=True, help="Refit the model of what a way of working is, and nothing else.")
def rebuild(labels: Path | None, output: Path, habits: bool) -> None:
    """Train the word models on the examples, and write the weights file."""
    if habits:
        HABIT_WEIGHTS.write_bytes(msgspec.json.encode(train_habit_model()) + b"\n")
        return
    lesson = train_lesson_model()
    last_stage = fit_last_stage(read_labelled(labels, lesson)) if labels else shipped_weights().last_stage
    examples = list(read_examples("lessons"))
    weights = Weights(lesson, train_category_models(examples), train_kind_models(examples), last_stage)
    output.write_bytes(msgspec.json.encode(weights) + b"\n")
    click.echo(f"Wrote {output}: {len(lesson.weights):,} terms, {output.stat().st_size:,} bytes.")


if __name__ == "__main__":
    rebuild()
