"""Logging for the long-running commands: to standard error, and free of what people wrote."""

import logging
import re
import time

_TOKEN = re.compile(r"\b(?:xox[a-z]-|xapp-|slm_|gh[pousr]_|github_pat_)[\w.-]+")
_BOLT_LOGGER = "slipmark.slack_sdk"


class _RedactingFormatter(logging.Formatter):
    """A library's message may quote a request, so only where it came from is kept."""

    converter = time.gmtime  # type: ignore[assignment]

    def format(self, record: logging.LogRecord) -> str:
        if record.name.partition(".")[0] == "slipmark" and record.name != _BOLT_LOGGER:
            message = _TOKEN.sub("[token]", record.getMessage())
        else:
            message = f"reported by {record.funcName}, line {record.lineno}"
        if record.exc_info and record.exc_info[0]:
            message += f" ({record.exc_info[0].__name__})"
        at = self.formatTime(record, "%Y-%m-%dT%H:%M:%SZ")
        return f"{at} {record.levelname} {record.name}: {message}"


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_RedactingFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("slipmark").setLevel(logging.INFO)
