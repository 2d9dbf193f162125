"""Digests that outlast a change of formatting. Where there is any doubt, none is computed."""

import ast
import io
import json
import tokenize
import warnings
from collections.abc import Callable
from decimal import Decimal
from hashlib import sha256
from typing import NoReturn

LOOSE_BYTES = 2 * 2**20
NORMALISED = "normalised@1"

_SYNTAX = {"json": "ast:json@1", "py": "ast:python@1", "pyi": "ast:python@1"}


def digest_key(path: str, mode: str) -> str | None:
    if mode == "ast":
        return _SYNTAX.get(path.rpartition(".")[2].lower())
    return NORMALISED if mode == "normalised" else None


def loose_digest(key: str, content: bytes) -> str | None:
    if len(content) > LOOSE_BYTES:
        return None
    try:
        canonical = _FORMS[key](content)
    except (ValueError, SyntaxError, ArithmeticError, RecursionError, MemoryError):
        return None
    return sha256(f"slipmark/{key}\n".encode() + canonical).hexdigest()


def loose_digests(path: str, content: bytes) -> dict[str, str]:
    keys = filter(None, (NORMALISED, digest_key(path, "ast")))
    return {key: digest for key in keys if (digest := loose_digest(key, content))}


def _normalised(content: bytes) -> bytes:
    if b"\0" in content[:8192]:
        raise ValueError("not text")
    text = content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return b"\n".join(line.rstrip(b" \t") for line in text.split(b"\n")).rstrip(b"\n") + b"\n"


def _json(content: bytes) -> bytes:
    import rfc8785

    value = json.loads(
        content.decode("utf-8-sig"),
        object_pairs_hook=_distinct_keys,
        parse_float=_exact_number,
        parse_constant=_not_json,
    )
    return rfc8785.dumps(value)


def _distinct_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError("a key repeats")
    return found


def _exact_number(text: str) -> float:
    # Two numbers that round to one double would otherwise share a digest.
    if Decimal(repr(float(text))) != Decimal(text):
        raise ValueError("more digits than a double can represent")
    return float(text)


def _not_json(name: str) -> NoReturn:
    raise ValueError(name)


def _python(content: bytes) -> bytes:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = ast.parse(content)
    return json.dumps([_node(tree), _comments(content, tree)]).encode()


def _node(value: object) -> object:
    """Not `ast.dump`, whose text differs between releases of Python."""
    if isinstance(value, ast.Constant):
        return ["Constant", ascii(value.value)]
    if isinstance(value, ast.AST):
        fields = {name: _node(v) for name, v in ast.iter_fields(value) if v not in (None, [])}
        return [type(value).__name__, sorted(fields.items())]
    return [_node(each) for each in value] if isinstance(value, list) else value


def _comments(content: bytes, tree: ast.Module) -> list[object]:
    """Each with the number of statements before it: tools obey comments, and so do readers."""
    from bisect import bisect_right

    starts = sorted(node.lineno for node in ast.walk(tree) if isinstance(node, ast.stmt))
    text = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        return [
            text.startswith(b"#!"),
            *(
                [bisect_right(starts, token.start[0]), token.string[1:].strip(" \t")]
                for token in tokenize.tokenize(io.BytesIO(text).readline)
                if token.type == tokenize.COMMENT
            ),
        ]
    except tokenize.TokenError as error:
        raise ValueError(error) from None


_FORMS: dict[str, Callable[[bytes], bytes]] = {
    NORMALISED: _normalised,
    "ast:json@1": _json,
    "ast:python@1": _python,
}
