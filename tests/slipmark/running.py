"""The names that tests/releases imports from here, since its files must never change."""

from tests.cli.running import FORKED as COMMAND
from tests.cli.running import environment, write_rows

__all__ = ["COMMAND", "environment", "write_rows"]
