"""Typed keys of a `state` table. The module that gives a value its meaning declares the key."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

from harvest_assets.store.ledger import Ledger

T = TypeVar("T")


@dataclass(frozen=True)
class Key(Generic[T]):
    name: str
    decode: Callable[[str], T]
    encode: Callable[[T], str] = str

    def get(self, ledger: Ledger) -> T | None:
        row = ledger.execute("SELECT value FROM state WHERE key = ?", (self.name,)).fetchone()
        return self.decode(row[0]) if row else None

    def set(self, ledger: Ledger, value: T | None) -> None:
        if value is None:
            ledger.execute("DELETE FROM state WHERE key = ?", (self.name,))
        else:
            ledger.execute("INSERT OR REPLACE INTO state VALUES (?, ?)", (self.name, self.encode(value)))

    def clear_if(self, ledger: Ledger, value: T) -> None:
        """Keeps a value that another process has set since this one was read."""
        ledger.execute("DELETE FROM state WHERE key = ? AND value = ?", (self.name, self.encode(value)))

    def of(self, *parts: object) -> Self:
        """The key for one of many things, such as a model or an export."""
        return replace(self, name=" ".join([self.name, *map(str, parts)]))

    def clear_all(self, ledger: Ledger) -> None:
        """Every key made by `of`."""
        ledger.execute("DELETE FROM state WHERE key GLOB ?", (f"{self.name} *",))


def json_key(name: str, kind: type[T]) -> Key[T]:
    import msgspec  # Hooks use only plain keys, and are spared it.

    return Key(name, lambda text: msgspec.json.decode(text, type=kind), lambda it: msgspec.json.encode(it).decode())


@dataclass(frozen=True)
class Flag:
    name: str

    def get(self, ledger: Ledger) -> bool:
        return Key(self.name, str).get(ledger) is not None

    def set(self, ledger: Ledger, is_on: bool) -> None:
        Key(self.name, str).set(ledger, "yes" if is_on else None)
