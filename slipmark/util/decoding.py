"""Turns the bytes of a user's file into text."""

from contextlib import suppress

UNICODE = (
    *("utf-8", "utf-8-sig"),
    *("utf-16", "utf-16-le", "utf-16-be"),
    *("utf-32", "utf-32-le", "utf-32-be"),
)
# A few accented letters cannot tell one code page from another, so only one is a candidate.
UNICODE_OR_WINDOWS = (*UNICODE, "ascii", "cp1252")


def encoding_of(content: bytes, candidates: tuple[str, ...] = UNICODE) -> str:
    """Return the candidate that fits all of the content, or UTF-8 if none does."""
    import chardet  # slow to load, and most runs of the gate never need it

    found = chardet.detect(
        content,
        max_bytes=len(content) + 1,
        include_encodings=candidates,
        no_match_encoding="utf-8",
        compat_names=False,
    )
    return found["encoding"] or "utf-8"


def decode(content: bytes, errors: str = "replace") -> str:
    """Return UTF-8, -16 or -32 as text, with or without a BOM. A bad byte becomes U+FFFD."""
    # An edit hook reads .env, and chardet takes longer to load than the hook may run.
    if b"\0" not in content:
        with suppress(UnicodeDecodeError):
            return content.decode("utf-8-sig")
    return content.decode(encoding_of(content), errors)
