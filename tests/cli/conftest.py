import json
import logging
import sys
from dataclasses import dataclass

import pytest

from slipmark.cli import main
from slipmark.config.variables import SETTINGS
from tests.workflows.sample import open_sample


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def error(self):
        """The one line of a command that could not check."""
        assert (self.code, self.out) == (2, "")
        [line] = self.err.splitlines()
        assert line.startswith("slipmark: ")
        return line


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in SETTINGS:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SLIPMARK_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("SLIPMARK_EMBEDDING_MODEL", "none")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture
def ledger(home):
    with open_sample(home) as ledger:
        yield ledger


@pytest.fixture
def run(monkeypatch, capsys):
    # `serve` and `mcp` log to the standard error of the moment, which ends with the test.
    monkeypatch.setattr(logging.root, "handlers", list(logging.root.handlers))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["slipmark", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Ran(stop.value.code, *capsys.readouterr())

    return run
