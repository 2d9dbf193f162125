"""Why a file no longer matches, when the cause is another system's way of storing it."""

import sys
import unicodedata
from hashlib import sha256

from slipmark.engines.gate.model.records import Entry
from slipmark.engines.gate.repo.paths import Tree

_COMPARED_BYTES = 16 * 2**20
_BOM = b"\xef\xbb\xbf"


def mismatch_cause(tree: Tree, entry: Entry, reviewed: bytes | None = None) -> str | None:
    content = tree.read(entry.path, _COMPARED_BYTES)
    if content is None or len(content) > _COMPARED_BYTES:
        return None
    lf = content.replace(b"\r\n", b"\n")
    for name, variant in (("LF", lf), ("CRLF", lf.replace(b"\n", b"\r\n"))):
        if sha256(variant).hexdigest() == entry.sha256:
            return (
                f"formatting only: it was reviewed with {name} line endings; put "
                "`* text=auto eol=lf` in .gitattributes, so that every checkout has the same bytes"
            )
    other = content.removeprefix(_BOM) if content.startswith(_BOM) else _BOM + content
    if sha256(other).hexdigest() == entry.sha256:
        return "formatting only: a byte order mark was added or removed"
    if (link := tree.link_text(entry.path)) is not None:
        as_text = sha256(link.encode(errors="replace")).hexdigest() == entry.sha256
        return "it was reviewed where git writes links as text files" if as_text else None
    if entry.digests or reviewed is not None:
        from slipmark.engines.gate.repo.digests import loose_digests

        then = entry.digests or loose_digests(entry.path, reviewed or b"")
        if any(then.get(key) == now for key, now in loose_digests(entry.path, content).items()):
            return "formatting only"
    return None


def missing_cause(tree: Tree, path: str) -> str | None:
    found = spelling_on_disk(tree, path.replace("\\", "/"))
    if found is None or found == path:
        return None
    if "\\" in path:
        return f"it is written with Windows backslashes; here it is {found}"
    if unicodedata.normalize("NFC", found) == unicodedata.normalize("NFC", path):
        return f"{found} is here in another Unicode normalisation form, which only macOS ignores"
    return f"{found} differs in letter case, which only macOS and Windows ignore"


def spelling_on_disk(tree: Tree, path: str) -> str | None:
    """The one file that a system which ignores case and Unicode form would open."""
    parts: list[str] = []
    for part in path.split("/"):
        alike = tree.names_like("/".join(parts), part)
        if part not in alike and len(alike) != 1:
            return None
        parts.append(part if part in alike else alike[0])
    return "/".join(parts)


def portable_spelling(tree: Tree, path: str) -> str:
    """The name that the file will have in a checkout on Linux."""
    if sys.platform not in ("darwin", "win32"):
        return path
    found = spelling_on_disk(tree, path) or path
    # Git on macOS stores names composed, whatever the disk says.
    return unicodedata.normalize("NFC", found) if sys.platform == "darwin" else found
