"""What a URL says about where its traffic goes."""

from urllib.parse import urlsplit

LOOPBACK = frozenset({"localhost", "127.0.0.1", "::1"})
MCP_PATH, BRIEF_PATH = "/mcp", "/mcp/brief"
MCP_PATHS = (MCP_PATH, BRIEF_PATH)


def without_mcp_path(url: str) -> str:
    """Return a server's address, given that or the address of its MCP endpoint."""
    return url.removesuffix(BRIEF_PATH).removesuffix(MCP_PATH)


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in LOOPBACK


def is_exposed(url: str) -> bool:
    """Whether what is sent there leaves this machine unencrypted."""
    return urlsplit(url).scheme in ("http", "smtp+plain") and not is_loopback(url)
