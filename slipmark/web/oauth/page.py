"""The sign-in page: it shows the code, and sends the browser on once Slack has the answer."""

from collections.abc import Callable
from urllib.parse import urlsplit

from mcp.server.auth.provider import construct_redirect_uri
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from slipmark.ledger.oauth import sign_ins
from slipmark.ledger.store import Ledger
from slipmark.web import pages

PATH = "/sign-in"
COOKIE = "slipmark_sign_in"

_SCRIPT = pages.read("oauth/sign_in.js")
_HEADERS = pages.headers(_SCRIPT)
_TEMPLATES = pages.environment()


def endpoint(ledger: Ledger) -> Callable[[Request], Response]:
    def sign_in_page(request: Request) -> Response:
        sign_in_id, secret = request.path_params["id"], request.cookies.get(COOKIE, "")
        with ledger.reading() as db:
            found = sign_ins.find(db, sign_in_id)
        if found is None:
            return message("This sign-in has expired", "Start it again from your agent.", 404)
        if sign_ins.id_for(secret) != sign_in_id:
            text = (
                "Only the browser that began a sign-in can finish it, and it must accept cookies. "
                "If someone sent you this link, close it. Otherwise, start again from your agent."
            )
            return message("This sign-in began in another browser", text, 403)
        if found.token is not None:
            return message("You are signed in", "You can close this page.", 200)
        if found.status == "waiting" and request.method == "HEAD":
            return Response(status_code=204, headers=_HEADERS)  # the page's script is polling
        if found.status == "waiting":
            values = {"sign_in": found, "script": _SCRIPT, "minutes": sign_ins.CODE_MINUTES}
            page = _TEMPLATES.get_template("oauth/sign_in.html").render(values)
            return HTMLResponse(page, headers=_HEADERS)
        outcome = {"error": "access_denied", "error_description": "It was declined in Slack."}
        if found.status == "confirmed":
            outcome = {"code": sign_ins.authorization_code(secret)}
        target = construct_redirect_uri(found.redirect_uri, **outcome, state=found.state)
        return RedirectResponse(target, 303, _HEADERS)

    return sign_in_page


def message(title: str, text: str, status: int) -> Response:
    page = _TEMPLATES.get_template("oauth/message.html").render(title=title, text=text)
    return HTMLResponse(page, status, _HEADERS)


def url(server_url: str, browser_secret: str) -> str:
    return f"{server_url}{PATH}/{sign_ins.id_for(browser_secret)}"


def cookie(page_url: str, browser_secret: str) -> str:
    """Return the cookie that ties a sign-in to a browser. Each has its own path, so none clash."""
    parts, response = urlsplit(page_url), Response()
    response.set_cookie(
        COOKIE,
        browser_secret,
        max_age=(sign_ins.CODE_MINUTES + sign_ins.FINISH_MINUTES) * 60,
        path=parts.path,
        secure=parts.scheme == "https",
        httponly=True,
        samesite="lax",
    )
    return response.headers["Set-Cookie"]
