"""A folder with one document in it, and a clock that tests can move."""

import json
from datetime import UTC, datetime

import pytest

from slipmark.engines.documents.editor import Editor
from slipmark.engines.documents.patches import Operation
from slipmark.errors import SlipmarkError
from tests.needs import ROOT

EXAMPLE = ROOT / "examples" / "documents"
PLAN = (EXAMPLE / "launch-plan.md").read_text()


def replace(anchor, text):
    return Operation(op="replace", anchor=anchor, text=text)


def insert(anchor, text):
    return Operation(op="insert_after", anchor=anchor, text=text)


def delete(heading):
    return Operation(op="delete_section", anchor=heading)


class Folder:
    def __init__(self, root):
        self.root = root
        self.file = root / "plan.md"
        self.store = root / ".slipmark-versions" / "plan.md"
        self.now = datetime(2026, 3, 1, tzinfo=UTC)
        self.editor = Editor(root, lambda: self.now)
        self.write(PLAN)

    @property
    def data(self):
        return self.file.read_bytes()

    def write(self, content):
        self.file.write_bytes(content if isinstance(content, bytes) else content.encode())

    def rules(self, pattern="plan.md", **rules):
        (self.root / ".slipmark").mkdir(exist_ok=True)
        (self.root / ".slipmark/documents.json").write_text(
            json.dumps({"documents": {pattern: rules}})
        )

    def patch(self, *operations, path="plan.md", base=None):
        return self.editor.patch(path, "to test", operations, base)

    def revert(self, version, **options):
        return self.editor.revert("plan.md", version, **options)

    def refusal(self, *operations, **options):
        before = self.data
        with pytest.raises(SlipmarkError) as refused:
            self.patch(*operations, **options)
        assert self.data == before
        return str(refused.value)

    def kinds(self):
        return [version.kind for version in self.editor.versions("plan.md").versions]
