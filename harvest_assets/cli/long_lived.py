"""What the commands that keep running share: a port on loopback, warnings on stderr, and a clean end."""

import logging
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

from harvest_assets.pipeline.unattended import TIME_FORMAT
from harvest_assets.store.errors import HarvestError
from harvest_assets.store.phrases import plain

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class _PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return plain(super().format(record))


def listen_on_loopback(port: int) -> socket.socket:
    """Port 0 takes any free one."""
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise HarvestError(f"Port {port} is taken or not allowed. Choose another with --port.") from error


@contextmanager
def until_stopped() -> Iterator[None]:
    """Ctrl-C and SIGTERM unwind the block, and the command then succeeds."""
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainFormatter("%(asctime)s %(message)s", TIME_FORMAT))
    handler.setLevel(logging.WARNING)  # Dagster reports every tick.
    logging.basicConfig(handlers=[handler])
    for number in _STOP_SIGNALS:
        signal.signal(number, _interrupt)
    with suppress(KeyboardInterrupt):
        yield


def _interrupt(received: int, frame: FrameType | None) -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)  # A second one ends it at once.
    raise KeyboardInterrupt
