"""Long work says how far it is. Whoever started it decides how that is shown."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[str, int, int], None]  # What is being done, how many are done, and of how many.
_listeners: list[Listener] = []


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def report(activity: str, done: int = 0, total: int = 0) -> None:
    for listener in _listeners:
        listener(activity, done, total)


def through(activity: str, items: Iterable[T], total: int) -> Iterator[T]:
    report(activity, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        report(activity, done, total)
