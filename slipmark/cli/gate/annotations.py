"""GitHub Actions' annotations for conflicts: the file, the line and the decision's number."""

from collections.abc import Iterator, Sequence

from slipmark.engines.gate.policy.report import Conflict

MOST_ANNOTATIONS = 50

_ESCAPES = {ord(each): f"%{ord(each):02X}" for each in "%\r\n:,"}


def annotations(conflicts: Sequence[Conflict]) -> Iterator[str]:
    """Yield a workflow command for each place, with those that refuse first."""
    places = sorted({(not c.refuses, c.path, c.line, c.decision) for c in conflicts})
    for warns, path, line, decision in places[:MOST_ANNOTATIONS]:
        file = path.encode(errors="replace").decode().translate(_ESCAPES)
        yield (
            f"::{'warning' if warns else 'error'} file={file},line={line},title=Slipmark::"
            f"This adds something that {decision} rules out."
        )
