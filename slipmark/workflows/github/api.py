"""HTTP to one GitHub: conditional requests, pages and rate limits. No other host is called."""

import re
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, TypeVar
from urllib.parse import urljoin, urlsplit

import httpx2
from pydantic import TypeAdapter, ValidationError

from slipmark.errors import NotFoundError, RefusedError, UnavailableError
from slipmark.ledger.limits import storable

PUBLIC_API = "https://api.github.com"
# GitHub ends it on 10 March 2028. The next one no longer says which commit a merge made.
VERSION = "2022-11-28"
PAGE = 100
MOST_PAGES = 200
MOST_REMEMBERED = 10_000
TIMEOUT_SECONDS = 20
BETWEEN_WRITES = 1.0  # GitHub also allows only 500 an hour, and then says how long to pause
CALLS_A_MINUTE = 600  # GitHub allows 900 points, and a write costs 5
SECONDARY_PAUSE = 60.0
LONGEST_PAUSE = 3600.0

_REDIRECTS = 3

T = TypeVar("T")


class BadCredentialError(UnavailableError):
    pass


@dataclass(frozen=True)
class Bearer:
    """`account` names the rate limit that its calls count against."""

    account: str
    secret: str = field(repr=False)


Authorise = Callable[[], Bearer]


@dataclass(frozen=True)
class _Answer:
    value: Any
    etag: str | None
    next: str | None


class Api:
    """A 404 raises NotFoundError, a 422 RefusedError, and every other fault UnavailableError."""

    def __init__(self, url: str = PUBLIC_API) -> None:
        self.url = url
        headers = {
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": VERSION,
            "User-Agent": "slipmark",
        }
        self._http = httpx2.Client(headers=headers, timeout=TIMEOUT_SECONDS, follow_redirects=False)
        self._lock = threading.Lock()
        self._answers: OrderedDict[tuple[str, str], _Answer] = OrderedDict()
        self._paused_until: dict[str, float] = {}
        self._strikes: dict[str, int] = {}
        self._next_write = 0.0
        self._throttle: deque[float] = deque(maxlen=CALLS_A_MINUTE)

    @property
    def site(self) -> str:
        """Where the same GitHub serves git."""
        if self.url.endswith("/api/v3"):
            return self.url.removesuffix("/api/v3")
        return re.sub(r"(?<=://)api\.(?=github\.com$|[\w-]+\.ghe\.com$)", "", self.url)

    def close(self) -> None:
        self._http.close()

    def get(self, authorise: Authorise, path: str, shape: type[T]) -> T:
        value: T = self._get(authorise, self.url + path, shape).value
        return value

    def pages(self, authorise: Authorise, path: str, shape: type[T]) -> Iterator[T]:
        """Each page is asked for only when the one before has been read."""
        url = f"{self.url}{path}{'&' if '?' in path else '?'}per_page={PAGE}"
        for _ in range(MOST_PAGES):
            answer = self._get(authorise, url, shape)
            yield answer.value
            if answer.next is None:
                return
            url = answer.next
        raise UnavailableError(f"{path} lists over {MOST_PAGES * PAGE:,} things, which is too many")

    def post(self, authorise: Authorise, path: str, body: Mapping[str, Any], shape: type[T]) -> T:
        return _parse(self._call(authorise(), "POST", self.url + path, body=body), shape)

    def wait_to_write(self) -> None:
        """GitHub asks for a second between calls that create content."""
        with self._lock:
            now = time.monotonic()
            turn = max(now, self._next_write)
            self._next_write = turn + BETWEEN_WRITES
        time.sleep(turn - now)

    def _wait_to_call(self) -> None:
        with self._lock:
            now = time.monotonic()
            turn = (
                max(now, self._throttle[0] + 60) if len(self._throttle) == CALLS_A_MINUTE else now
            )
            self._throttle.append(turn)
        time.sleep(turn - now)

    def _get(self, authorise: Authorise, url: str, shape: type[T]) -> _Answer:
        bearer = authorise()
        key = (bearer.account, url)
        with self._lock:
            known = self._answers.get(key)
        response = self._call(bearer, "GET", url, etag=known.etag if known else None)
        if known and response.status_code == 304:
            answer = known
        else:
            following = response.links.get("next", {}).get("url")
            answer = _Answer(_parse(response, shape), response.headers.get("ETag"), following)
        # A full last page keeps its ETag when another page appears behind it.
        may_grow = not answer.next and _length(answer.value) == PAGE
        with self._lock:
            self._answers.pop(key, None)
            if answer.etag and not may_grow:
                self._answers[key] = answer
            if len(self._answers) > MOST_REMEMBERED:
                self._answers.popitem(last=False)
        return answer

    def _call(
        self,
        bearer: Bearer,
        method: str,
        url: str,
        *,
        etag: str | None = None,
        body: Mapping[str, Any] | None = None,
    ) -> httpx2.Response:
        if (left := self._paused_until.get(bearer.account, 0) - time.monotonic()) > 0:
            raise _limited(left)
        self._wait_to_call()
        headers = {"Authorization": f"Bearer {bearer.secret}"}
        if etag:
            headers["If-None-Match"] = etag
        for _ in range(_REDIRECTS):
            if not same_origin(url, self.url):
                raise UnavailableError(
                    f"{self.url} pointed to another host, which is not followed; set "
                    "SLIPMARK_GITHUB_API_URL to the API's own address"
                )
            try:
                response = self._http.request(method, url, headers=headers, json=body)
            except (httpx2.HTTPError, httpx2.InvalidURL) as error:
                raise UnavailableError(
                    f"{self.url} did not answer ({type(error).__name__}); check the network and "
                    "SLIPMARK_GITHUB_API_URL"
                ) from None
            if response.status_code == 304 or not response.has_redirect_location:
                break
            url = urljoin(url, response.headers["Location"])
        self._mind_the_limit(bearer.account, response)
        _raise_for(response)
        return response

    def _mind_the_limit(self, account: str, response: httpx2.Response) -> None:
        headers, status = response.headers, response.status_code
        spent = headers.get("X-RateLimit-Remaining") == "0"
        retry_after = headers.get("Retry-After", "")
        refused = status == 429 or (
            status == 403
            and (spent or bool(retry_after) or "rate limit" in _message(response).lower())
        )
        strikes = self._strikes[account] = self._strikes.get(account, 0) + 1 if refused else 0
        if retry_after.isdecimal() and status >= 400:
            seconds = float(retry_after)
        elif spent:
            seconds = _until_reset(headers)
        elif refused:
            seconds = SECONDARY_PAUSE * 2 ** min(strikes - 1, 10)
        else:
            return
        seconds = min(max(seconds, 1), LONGEST_PAUSE)
        self._paused_until[account] = time.monotonic() + seconds
        if refused:
            raise _limited(seconds)


def same_origin(url: str, other: str) -> bool:
    """Strict, since git and Python may read an odd address differently."""
    try:
        one, two = urlsplit(url), urlsplit(other)
    except ValueError:
        return False
    usual = ":443" if one.scheme == "https" else ":80"
    hosts = {each.netloc.lower().removesuffix(usual) for each in (one, two)}
    return one.scheme == two.scheme and len(hosts) == 1


def _until_reset(headers: httpx2.Headers) -> float:
    try:
        # By GitHub's clock, as ours may be wrong.
        now = parsedate_to_datetime(headers["Date"]).timestamp()
        return int(headers["X-RateLimit-Reset"]) - now + 1
    except (KeyError, ValueError):
        return SECONDARY_PAUSE


def _limited(seconds: float) -> UnavailableError:
    return UnavailableError(
        "GitHub's rate limit is reached; calls go on once it allows them", retry_after=seconds
    )


def _raise_for(response: httpx2.Response) -> None:
    status = response.status_code
    if response.is_success or status == 304:
        return
    said = f"GitHub answered {status} to {response.url.path} ({_message(response)})"
    if status == 401:
        raise BadCredentialError(
            f"{said}; renew the token, or check the App's id and key and this machine's clock"
        )
    if status == 403:
        raise UnavailableError(f"{said}; grant the permissions that docs/github.md lists")
    if status == 410:
        # Not a missing thing: that would close every pull request in the record.
        raise UnavailableError(
            f"{said}; if GitHub has ended version {VERSION} of its API, upgrade Slipmark"
        )
    # 409 is how an empty repository answers about a branch.
    if status in (404, 409):
        raise NotFoundError(said)
    raise RefusedError(said) if status == 422 else UnavailableError(said)


def _message(response: httpx2.Response) -> str:
    try:
        return storable(str(response.json()["message"])[:200]).replace("; ", ", ")
    except (ValueError, KeyError, TypeError):
        return response.reason_phrase


def _length(page: object) -> int | None:
    return len(page) if hasattr(page, "__len__") else None


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def _parse(response: httpx2.Response, shape: type[T]) -> T:
    try:
        value: T = _adapter(shape).validate_json(response.content)  # type: ignore[arg-type]
    except ValidationError:
        raise UnavailableError(
            f"the answer to {response.url.path} is not GitHub's; check SLIPMARK_GITHUB_API_URL, "
            "which for Enterprise Server ends in /api/v3"
        ) from None
    return value
