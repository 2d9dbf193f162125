"""How the time of a patch grows with the document.

Each figure is the least CPU time of a few runs, with the writes to disk, on generated Markdown.
"""

import json
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.part import Run
from slipmark.engines.documents.editor import Editor
from slipmark.engines.documents.patches import Operation
from slipmark.errors import RefusedError

SIZES = (500_000, 5_000_000)
RULES = {"locked_sections": ["Part 2"], "table_shape": True, "budget": {"percent": 50}}


def replace(anchor: str, text: str) -> Operation:
    return Operation(op="replace", anchor=anchor, text=text)


# The operations, whether they should apply, the rules, and how many runs.
CASES: dict[str, tuple[list[Operation], bool, dict[str, object], int]] = {
    "patch at both ends": ([replace("FIRST", "1st"), replace("LAST", "end")], True, {}, 5),
    "missed anchor": ([replace("The LAST line of this document, misquoted", "x")], False, {}, 5),
    "ambiguous anchor": ([replace("## Part", "x")], False, {}, 5),
    "delete_section": ([Operation(op="delete_section", anchor="Part 7")], True, {}, 2),
    "patch under rules": ([replace("LAST", "end")], True, RULES, 2),
}


def document(size: int) -> str:
    chance = random.Random(7)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(3_000)]
    parts, length = ["# The FIRST line\n"], 0
    while length < size:
        prose = "\n".join(" ".join(chance.choices(words, k=13)) for _ in range(12))
        parts.append(f"\n## Part {len(parts)}\n\n{prose}\n\n| A | B |\n|---|---|\n| 1 | 2 |\n")
        length += len(parts[-1])
    return "".join(parts) + "\nThe LAST line of the document.\n"


def seconds(text: str, operations: list[Operation], applies: bool, rules: object) -> float:
    with tempfile.TemporaryDirectory() as name:
        root, editor = Path(name), Editor(Path(name))
        (root / "big.md").write_text(text)
        (root / ".slipmark").mkdir()
        (root / ".slipmark/documents.json").write_text(json.dumps({"documents": {"*": rules}}))
        editor.renew("big.md")
        spent = _timed(partial(editor.patch, "big.md", "to measure", operations))
        assert editor.report("big.md").patch_count == applies
        return spent


def _timed(work: Callable[[], object]) -> float:
    start = time.process_time()
    with suppress(RefusedError):
        work()
    return time.process_time() - start


def measure(run: Run) -> Iterator[Figure]:
    small, large = sizes = [run.size(size, 10_000) for size in SIZES]
    texts = [document(size) for size in sizes]
    for name, (operations, applies, rules, runs) in CASES.items():
        times = [[seconds(text, operations, applies, rules) for text in texts] for _ in range(runs)]
        base, taken = (1000 * min(each) for each in zip(*times, strict=True))
        work = f"a document of {large / 1e6:g} MB: {name}"
        yield Figure(work, taken, "ms", (f"{small / 1e6:g} MB", base), most=12)
