"""Trains the word models on the examples in `lessons/` and `other/`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from harvest_assets.extract.ranker.sentences import typed_sentences
from harvest_assets.extract.ranker.terms import terms
from harvest_assets.extract.ranker.weights import WordModel, term_value

FOLDER = Path(__file__).parent
INVERSE_PENALTY = 10.0
# Smaller weights change almost no answer, and would make up most of the file.
SMALLEST_LESSON_WEIGHT = 0.05
SMALLEST_TOPIC_WEIGHT = 0.4


class Example(NamedTuple):
    text: str
    file: str  # For a lesson, its category.
    section: str  # For a lesson, its kind.


def read_examples(folder: str) -> Iterator[Example]:
    """One example a line, under `## section` headings."""
    for path in sorted((FOLDER / folder).glob("*.txt")):
        section = ""
        for line in path.read_text(encoding="utf-8").splitlines():
            if line.startswith("## "):
                section = line.removeprefix("## ")
            elif line:
                yield Example(line, path.stem, section)


def train_lesson_model() -> WordModel:
    lessons = [example.text for example in read_examples("lessons")]
    # No sentence of an ordinary prompt is a lesson, so each is an example of its own.
    others = [sentence.text for example in read_examples("other") for sentence in typed_sentences(example.text)]
    labels = ["yes"] * len(lessons) + ["no"] * len(others)
    return _train([terms(text) for text in lessons + others], labels, SMALLEST_LESSON_WEIGHT)["yes"]


def train_topic_models() -> tuple[dict[str, WordModel], dict[str, WordModel]]:
    """The models of the categories, and those of the kinds."""
    lessons = list(read_examples("lessons"))
    found = [terms(lesson.text) for lesson in lessons]
    single_words = [[term for term in sentence if " " not in term] for sentence in found]
    return (
        _train(found, [lesson.file for lesson in lessons], SMALLEST_TOPIC_WEIGHT, single_words),
        _train(found, [lesson.section for lesson in lessons], SMALLEST_TOPIC_WEIGHT),
    )


def _train(
    sentences: Sequence[list[str]], labels: Sequence[str], smallest: float, only: Sequence[list[str]] = ()
) -> dict[str, WordModel]:
    seen = Counter(term for sentence in only or sentences for term in sentence)
    rows = [{term: term_value(len(sentence)) for term in sentence if seen[term] > (not only)} for sentence in sentences]
    vectorizer = DictVectorizer()
    regression: Any = LogisticRegression(
        C=INVERSE_PENALTY * (10 if only else 1), class_weight="balanced", max_iter=1000
    )
    regression.fit(vectorizer.fit_transform(rows), labels)
    # With two classes, scikit-learn keeps the coefficients of the second only.
    names = regression.classes_[-len(regression.coef_) :]
    return {
        str(name): WordModel(
            bias=round(float(bias), 2),
            weights={
                term: round(float(weight), 2)
                for term, weight in zip(vectorizer.feature_names_, weights, strict=True)
                if abs(weight) >= smallest
            },
        )
        for name, bias, weights in zip(names, regression.intercept_, regression.coef_, strict=True)
    }
