"""What the server's HTML pages share: their layout, style and security headers."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined


def environment() -> Environment:
    """Return the templates of `slipmark.web`, by their paths in it."""
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals["style"] = _STYLE
    return templates


def read(path: str) -> str:
    return files(__package__).joinpath(path).read_text(encoding="utf-8")


def headers(script: str | None = None) -> dict[str, str]:
    """Return headers that allow only our style and this inline script, and forbid framing."""
    scripts = f"script-src {_source(script)}; connect-src 'self'; " if script else ""
    return {
        "Content-Security-Policy": f"default-src 'none'; style-src {_source(_STYLE)}; {scripts}"
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
        "X-Frame-Options": "DENY",
        "Referrer-Policy": "no-referrer",
        "X-Robots-Tag": "noindex, nofollow",
        "X-Content-Type-Options": "nosniff",
        # Every page shows a state that can change, or text that can be erased.
        "Cache-Control": "no-store",
    }


def _source(inline: str) -> str:
    return f"'sha256-{b64encode(sha256(inline.encode()).digest()).decode()}'"


_STYLE = read("page.css")
