"""The one family of errors that a user can act on. Anything else is our own bug.

It sits in the lowest layer so that every layer can raise it. A message gives the
cause and the next step; only the CLI, MCP, HTTP and Slack edges catch it.
"""


class SlipmarkError(Exception):
    """Something could not be done or checked. The command line exits with 2."""


class InputError(SlipmarkError):
    """An argument, file or setting is malformed or over its limit."""


class RefusedError(SlipmarkError):
    """The request was understood and a rule says no. The command line exits with 1."""


class NotFoundError(RefusedError):
    """It does not exist, or this viewer may not know that it does."""


class UnavailableError(SlipmarkError):
    """Something we depend on did not answer; the same request may work later."""

    def __init__(self, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
