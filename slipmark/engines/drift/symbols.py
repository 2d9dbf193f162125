"""Which named things a change touches."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

_NAME = r"(?<![\w$])([A-Za-z_$][\w$]*+)"
_DECLARATIONS = [
    re.compile(rf"\b(?:function|class|def)[\s*]++{_NAME}"),
    re.compile(rf"\b(?:const|let|var)\s++{_NAME}\s*+(?::[^=\n]{{1,200}}+)?="),
    re.compile(rf"{_NAME}\s*+\([^)]{{0,500}}+\)\s*+(?:\{{|=>|:)"),
]
_OTHER_LANGUAGES = re.compile(rf"\b(?:func|fn|fun)\s++(?:\([^)]{{0,200}}+\)\s*+)?{_NAME}")
_KEYWORDS = {"if", "elif", "for", "while", "switch", "catch", "with", "return", "function", "async"}
_COMMENTS = {
    **dict.fromkeys(["js", "mjs", "cjs", "jsx", "ts", "mts", "tsx", "go", "rs", "java"], "//"),
    **dict.fromkeys(["kt", "swift", "c", "h", "cc", "cpp", "cs"], "//"),
    **dict.fromkeys(["rb", "sh"], "# "),
}


@dataclass(frozen=True)
class Edit:
    """`functions_only` is known for Python alone. A `cosmetic` edit changes comments or layout."""

    symbols: frozenset[str] = frozenset()
    functions_only: bool = False
    cosmetic: bool = False


def declared_in(text: str) -> set[str]:
    return {name for pattern in _DECLARATIONS for name in pattern.findall(text)} - _KEYWORDS


def read_edit(path: str, lines: Sequence[str]) -> Edit:
    """`lines` are the whole file as a diff: each begins with a space, a plus or a minus."""
    language = PurePosixPath(path).suffix.lstrip(".").lower()
    if language == "py" and (edit := _python_edit(lines)):
        return edit
    comment = _COMMENTS.get(language)
    symbols: set[str] = set()
    enclosing: list[tuple[int, str]] = []
    substantial = False
    for line in lines:
        code = line[1:].lstrip()
        if not code or (comment and code.startswith(comment)):
            continue
        indent = len(line) - len(code)
        while enclosing and enclosing[-1][0] >= indent and code[0] not in "){":
            enclosing.pop()
        enclosing.append((indent, code[:1_000]))
        if line[0] != " ":
            substantial = True
            for _, opening in enclosing[:5] + enclosing[-1:]:
                symbols |= declared_in(opening) | set(_OTHER_LANGUAGES.findall(opening))
    return Edit(frozenset(symbols), cosmetic=bool(comment and lines) and not substantial)


def _python_edit(lines: Sequence[str]) -> Edit | None:
    sides = []
    try:
        with warnings.catch_warnings(action="ignore"):
            for other in "+-":
                source = "\n".join(line[1:] for line in lines if line[0] != other)
                sides.append(list(_units(ast.parse(source.lstrip("\ufeff")).body, ())))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    differing = set(sides[0]) ^ set(sides[1])
    return Edit(
        frozenset(name for names, _, _ in differing for name in names),
        functions_only=bool(differing) and all(function for _, function, _ in differing),
        cosmetic=bool(lines) and sides[0] == sides[1],
    )


def _units(
    body: list[ast.stmt], within: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], bool, str]]:
    """Each statement's names, whether it acts only when called, and its content."""
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _units(node.body, (*within, node.name))
            node.body = []
            yield (*within, node.name), False, ast.dump(node)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            # A decorator may read the function without calling it, as for a model's tools.
            yield (*within, node.name), not node.decorator_list, ast.dump(node)
        else:
            names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
            assigned = [each.id for each in names if isinstance(each.ctx, ast.Store)]
            yield (*within, *assigned), False, ast.dump(node)
