"""The one error that users see without a traceback."""


class HarvestError(Exception):
    """A mistake or fault that stops a command. The message names the cause and the next step."""


def causes_of(error: BaseException | None) -> list[BaseException]:
    """The error, and those that led to it."""
    causes: list[BaseException] = []
    while error and error not in causes:
        causes.append(error)
        error = error.__cause__ or error.__context__
    return causes


def is_interruption(error: BaseException) -> bool:
    """Whether Ctrl-C led to it. DuckDB turns that into an ordinary error, known only by its message."""
    return any(isinstance(it, KeyboardInterrupt) or str(it) == "Query interrupted" for it in causes_of(error))
