"""How well decisions are detected: `python -m benchmarks.detection [CHAT_FOLDER]`.

The sets in data/detection/held_out are fictional, model-written and model-labelled, and are never
trained on. The real chat is not part of the project: its rows are left out if it is absent.
"""

import json
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from benchmarks.detection_examples import DATA, Example, read_examples
from slipmark.engines.language.detection import THRESHOLDS, Message, detect

CHAT = Path(__file__).parents[2] / "shared" / "data" / "chat"
OTHER_LANGUAGES = ("zh", "ja", "tr", "es", "de")

Detector = Callable[[Example], bool]

_KEYWORDS = re.compile(
    r"\b(?:decided|decision|agreed|final call|going with|go with|from now on"
    r"|karar|decid|acord|entsch|beschl)|决定|決定",
    re.IGNORECASE,
)


def by_keyword(example: Example) -> bool:
    """The baseline."""
    return bool(_KEYWORDS.search(example.message.text))


def by_model(threshold: float = THRESHOLDS["normal"]) -> Detector:
    return lambda example: bool(detect(example.message, example.context, threshold))


def precision_and_recall(detector: Detector, examples: Sequence[Example]) -> tuple[float, float]:
    found = [each.decision for each in examples if detector(each)]
    return sum(found) / max(len(found), 1), sum(found) / sum(each.decision for each in examples)


def held_out(*names: str) -> list[Example]:
    return [each for name in names for each in read_examples(DATA / "held_out", f"{name}.txt")]


def real_chat(path: Path) -> list[Example]:
    return [
        Example(
            Message(row["user"], row["text"]),
            tuple(Message(each["user"], each["text"]) for each in row["context"]),
            row["decision"],
        )
        for row in map(json.loads, path.read_bytes().splitlines())
    ]


def print_table(chat: Path = CHAT) -> None:
    """Precision and recall at each sensitivity, beside a search for keywords."""
    detectors = {name: by_model(THRESHOLDS[name]) for name in ("normal", "low", "high")}
    detectors["keywords"] = by_keyword
    _print_row("Detection: precision / recall", "decisions", list(detectors))
    for name, examples in _sets(chat):
        figures = [precision_and_recall(each, examples) for each in detectors.values()]
        size = f"{sum(each.decision for each in examples)} of {len(examples):,}"
        _print_row(name, size, [f"{precision:.2f} / {recall:.2f}" for precision, recall in figures])
    if not (chat / "noise.jsonl").is_file():
        print(f"There is no real chat in {chat}, so its rows are left out.")
        return
    noise = real_chat(chat / "noise.jsonl")
    alarms, speeds = [], []
    for detector in detectors.values():
        start = time.process_time()
        alarms.append(f"{1000 * sum(map(detector, noise)) / len(noise):.1f}")
        speeds.append(f"{len(noise) / max(time.process_time() - start, 1e-3):,.0f}")
    _print_row("real help chat: alarms per 1,000", f"0 of {len(noise):,}", alarms)
    _print_row("messages a second on one core", "", speeds)


def _sets(chat: Path) -> Iterator[tuple[str, list[Example]]]:
    yield "team chat in English (written)", held_out("en-team")
    yield "in five other languages (written)", held_out(*(f"{x}-team" for x in OTHER_LANGUAGES))
    for language in OTHER_LANGUAGES:
        yield f"  {language}", held_out(f"{language}-team")
    for name, file in (("real meetings", "natural.jsonl"), ("real minutes", "marked.jsonl")):
        if (chat / file).is_file():
            yield name, real_chat(chat / file)


def _print_row(name: str, size: str, cells: Sequence[str]) -> None:
    print(f"{name:<35}{size:>13}", *(f"{cell:>13}" for cell in cells))


if __name__ == "__main__":
    print_table(*map(Path, sys.argv[1:2]))
