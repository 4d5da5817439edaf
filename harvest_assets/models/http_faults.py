"""What a failed HTTP call means for the budget and for the next try."""

import math
from contextlib import suppress
from email.utils import parsedate_to_datetime

from harvest_assets.models.protocol import Fault
from harvest_assets.store.clock import now

_LIMIT_WORDS = ("spend_limit", "usage limit", "credit balance")  # A limit that the user set comes as a plain 400.
_LONGEST_RETRY_AFTER = 86_400


def retry_after(header: str) -> float:
    """How long to wait, in seconds. The header gives seconds or a date."""
    seconds = 0.0
    try:
        seconds = float(header)
    except ValueError:
        with suppress(ValueError, TypeError, OverflowError):
            seconds = (parsedate_to_datetime(header) - now()).total_seconds()
    return 0 if math.isnan(seconds) else min(max(seconds, 0), _LONGEST_RETRY_AFTER)


def status_fault(status: int, said: str, retry_header: str) -> Fault:
    """The service's own message is left out: it may quote the request or the key."""
    detail, rest = f"HTTP {status}", retry_after(retry_header)
    if status == 402 or (status < 500 and any(words in said.lower() for words in _LIMIT_WORDS)):
        return Fault("spend_limit", detail)
    if status in (401, 403):
        return Fault("bad_key", detail)
    if status == 404:
        return Fault("bad_setup", f"the service knows no such model or address ({detail}). Check models.name")
    if status in (429, 529):
        return Fault("overload", detail, rest)
    if status >= 500 or status in (408, 409):
        return Fault("outage", detail, rest)
    return Fault("rejected", detail)


def connection_fault(detail: str, cause: BaseException | None) -> Fault:
    import httpx2  # Whoever made the call has loaded it.

    unsent = httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.UnsupportedProtocol | httpx2.InvalidURL
    return Fault("outage", detail, maybe_billed=not isinstance(cause, unsent))
