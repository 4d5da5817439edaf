"""The one error that users see without a traceback."""


class HarvestError(Exception):
    """A mistake or fault that stops a command. The message names the cause and the next step."""
