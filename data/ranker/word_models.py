"""Trains the word models on the examples in `lessons/`, `other/` and `subjects/`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.linear_model import LogisticRegression

from harvest_assets.extract.ranker.features import WordModel, term_value, terms
from harvest_assets.extract.ranker.sentences import typed_sentences

FOLDER = Path(__file__).parent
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
    lessons = [terms(example.text) for example in read_examples("lessons")]
    # No sentence of an ordinary prompt is a lesson, so each is an example of its own.
    others = [terms(sentence.text) for example in read_examples("other") for sentence in typed_sentences(example.text)]
    seen = Counter(term for sentence in lessons + others for term in sentence)
    repeated = {term for term, count in seen.items() if count > 1}
    labels = ["yes"] * len(lessons) + ["no"] * len(others)
    regression = LogisticRegression(C=10, class_weight="balanced", max_iter=1000)
    return _train(regression, lessons + others, labels, repeated, SMALLEST_LESSON_WEIGHT)["yes"]


def train_category_models(lessons: Sequence[Example]) -> dict[str, WordModel]:
    """A category shows in a lesson's subject, so word pairs and grammar words are left out."""
    examples = [*lessons, *read_examples("subjects")]
    sentences = [terms(example.text) for example in examples]
    grammar = {term for word in ENGLISH_STOP_WORDS for term in terms(word)}
    subjects = {term for sentence in sentences for term in sentence if " " not in term} - grammar
    regression = LogisticRegression(C=30, max_iter=1000)
    return _train(regression, sentences, [example.file for example in examples], subjects, SMALLEST_TOPIC_WEIGHT)


def train_kind_models(lessons: Sequence[Example]) -> dict[str, WordModel]:
    sentences = [terms(lesson.text) for lesson in lessons]
    every_term = {term for sentence in sentences for term in sentence}
    regression = LogisticRegression(C=30, class_weight="balanced", max_iter=1000)
    return _train(regression, sentences, [lesson.section for lesson in lessons], every_term, SMALLEST_TOPIC_WEIGHT)


def _train(
    regression: LogisticRegression,
    sentences: Sequence[list[str]],
    labels: Sequence[str],
    vocabulary: set[str],
    smallest: float,
) -> dict[str, WordModel]:
    rows = [{term: term_value(len(sentence)) for term in sentence if term in vocabulary} for sentence in sentences]
    vectorizer = DictVectorizer()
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
