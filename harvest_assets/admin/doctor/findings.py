"""One line of the doctor's report."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "advice", "problem"]  # A problem is something broken now; advice is the user's to weigh.
    subject: str
    text: str
    remedy: str | None = None
