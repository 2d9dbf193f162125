"""What a URL says about where its traffic goes."""

from urllib.parse import urlsplit

LOOPBACK = frozenset({"localhost", "127.0.0.1", "::1"})


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in LOOPBACK


def is_exposed(url: str) -> bool:
    """Whether what is sent there leaves this machine unencrypted."""
    return urlsplit(url).scheme in ("http", "smtp+plain") and not is_loopback(url)
