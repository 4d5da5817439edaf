"""Prints the figures of docs/ranker.md: `python -m data.ranker.measure LABELS`."""

import random
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import mean

import click
from sklearn.metrics import average_precision_score

from data.ranker.labelled import PRIOR, Labelled, fit_last_stage, read_labelled
from data.ranker.word_models import Example, read_examples, train_category_models, train_kind_models
from harvest_assets.extract.local import CANDIDATE_SCORE, MEDIUM_SCORE
from harvest_assets.extract.ranker.features import Features, WordModel, likeliest, shipped_weights, terms
from harvest_assets.extract.ranker.scoring import probability, shifts_from

FOLDS = 10
SIMULATED_PEOPLE = 200
DECISIONS = 100

Taste = Callable[[Labelled, Features], bool]
TASTES: dict[str, Taste] = {
    "agrees with the labels": lambda prompt, _: prompt.durable,
    "rejects requests to edit CLAUDE.md": lambda prompt, features: prompt.durable and not features.instructions_file,
    "also promotes every preference and prohibition": lambda prompt, features: (
        prompt.durable or bool(features.preference or features.prohibition)
    ),
}


@click.command()
@click.argument("labels", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def measure(labels: Path) -> None:
    """Measure the shipped word models against LABELS, a JSON Lines file of labelled prompts."""
    labelled = read_labelled(labels, shipped_weights().lesson)
    prompts = [prompt for prompt in labelled if not prompt.borderline]
    by_session = held_out_scores(labelled, lambda prompt: zlib.crc32(prompt.row.session.encode()) % FOLDS)
    report("last stage not fitted", prompts, [prompt.score(PRIOR) for prompt in prompts])
    report("cross-validated by session", prompts, by_session)
    report("cross-validated by repository", prompts, held_out_scores(labelled, lambda prompt: prompt.row.repo))
    unseen = [at for at, prompt in enumerate(prompts) if not informed_the_design(prompt)]
    report("by session, unseen sessions only", [prompts[at] for at in unseen], [by_session[at] for at in unseen])
    for name, least in (("any confidence", CANDIDATE_SCORE), ("medium or high", MEDIUM_SCORE)):
        offered = [prompt.durable for prompt, score in zip(prompts, by_session, strict=True) if score >= least]
        click.echo(f"{name}: {len(offered)} of {len(prompts)} prompts, holding {sum(offered)} lessons")
    for name, taste in TASTES.items():
        before, after = tuning_effect(prompts, taste)
        click.echo(f"tuning for a person who {name}: AP {before:.2f} before, {after:.2f} after")
    click.echo(f"category right: {topic_accuracy(train_category_models, lambda lesson: lesson.file):.0%}")
    click.echo(f"kind right: {topic_accuracy(train_kind_models, lambda lesson: lesson.section):.0%}")


def informed_the_design(prompt: Labelled) -> bool:
    """The cues and examples were written with two sessions in five in view, which cross-validation cannot undo."""
    return zlib.crc32(prompt.row.session.encode()) % 5 < 2


def held_out_scores(prompts: Sequence[Labelled], group_of: Callable[[Labelled], object]) -> list[float]:
    """Each prompt's score from a last stage that was fitted without its group. Borderline ones get none."""
    fitted = {
        group: list(fit_last_stage([prompt for prompt in prompts if group_of(prompt) != group]).values())
        for group in set(map(group_of, prompts))
    }
    return [prompt.score(fitted[group_of(prompt)]) for prompt in prompts if not prompt.borderline]


def report(name: str, prompts: Sequence[Labelled], scores: Sequence[float]) -> None:
    """A lesson that is no candidate counts as never found."""
    scored = [(score, prompt.durable) for prompt, score in zip(prompts, scores, strict=True)]
    offered = sorted((pair for pair in scored if pair[0] >= CANDIDATE_SCORE), key=lambda pair: (-pair[0], pair[1]))
    labels = [durable for _, durable in offered]
    recall = sum(labels) / sum(prompt.durable for prompt in prompts)
    precision = average_precision_score(labels, [score for score, _ in offered]) * recall
    click.echo(f"{name}: AP {precision:.2f}, top ten {sum(labels[:10])}/10")


def tuning_effect(prompts: Sequence[Labelled], taste: Taste) -> tuple[float, float]:
    """Mean AP on the findings of half the sessions, before and after deciding on the best of the other half.

    It starts from the prior: the shipped last stage has seen these labels, as it has not seen a person's own.
    """
    found = [(prompt, prompt.best(PRIOR)) for prompt in prompts if prompt.score(PRIOR) >= CANDIDATE_SCORE]
    found.sort(key=lambda finding: -probability(finding[1], PRIOR))
    sessions = sorted({prompt.row.session for prompt, _ in found})
    before, after = [], []
    for seed in range(SIMULATED_PEOPLE):
        past = set(random.Random(seed).sample(sessions, len(sessions) // 2))
        decided = [(features, taste(prompt, features)) for prompt, features in found if prompt.row.session in past]
        later = [(features, taste(prompt, features)) for prompt, features in found if prompt.row.session not in past]
        shifts = shifts_from(PRIOR, decided[:DECISIONS]) or [0.0] * len(PRIOR)
        tuned = [base + shift for base, shift in zip(PRIOR, shifts, strict=True)]
        wanted = [label for _, label in later]
        before.append(average_precision_score(wanted, [probability(features, PRIOR) for features, _ in later]))
        after.append(average_precision_score(wanted, [probability(features, tuned) for features, _ in later]))
    return mean(before), mean(after)


def topic_accuracy(
    train: Callable[[Sequence[Example]], dict[str, WordModel]], label_of: Callable[[Example], str]
) -> float:
    """Cross-validated on the model-written lessons, as the real prompts have no such labels."""
    lessons = list(read_examples("lessons"))
    right = 0
    for fold in range(FOLDS):
        models = train([lesson for at, lesson in enumerate(lessons) if at % FOLDS != fold])
        right += sum(likeliest(models, terms(lesson.text)) == label_of(lesson) for lesson in lessons[fold::FOLDS])
    return right / len(lessons)


if __name__ == "__main__":
    measure()
