"""GitHub as the settings describe it: an App, a token, or nothing."""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from slipmark.config.rules_file import load_repos
from slipmark.config.settings import Settings
from slipmark.config.sources import read_text
from slipmark.config.variables import SETTINGS
from slipmark.errors import InputError
from slipmark.workflows.addresses import is_exposed
from slipmark.workflows.checks import DoctorCheck
from slipmark.workflows.github.api import PUBLIC_API, Api
from slipmark.workflows.github.client import GitHub
from slipmark.workflows.github.credentials import App, Token
from slipmark.workflows.github.doctor import check_repositories

APP_ID, APP_KEY = "SLIPMARK_GITHUB_APP_ID", "SLIPMARK_GITHUB_APP_KEY"


def open_github(settings: Settings) -> GitHub | None:
    """For the caller to close. An App is preferred to a token."""
    url = settings.github_api_url or PUBLIC_API
    if settings.text(APP_ID) or settings.text(APP_KEY):
        app_id, key, api = settings.github_app_id, _key(settings), Api(url)
        return GitHub(api, App(api, app_id, key))
    if token := settings.github_token:
        api = Api(url)
        return GitHub(api, Token(api, token))
    return None


def check_github(name: str, settings: Settings) -> Iterator[DoctorCheck]:
    repos, github = load_repos(settings), open_github(settings)
    if github is None:
        if repos.configured:
            remedy = f"Set {APP_ID} and {APP_KEY}, or SLIPMARK_GITHUB_TOKEN; see docs/github.md."
            yield DoctorCheck(name, "warning", "it is not set up, so no check is published", remedy)
        return
    with closing(github):
        yield from check_repositories(name, github, repos)
    if is_exposed(github.api.url):
        yield DoctorCheck(
            name, "warning", "the credential travels unencrypted", "Use the https address."
        )
    if not settings.public_url:
        remedy = f"Set SLIPMARK_PUBLIC_URL to {SETTINGS['SLIPMARK_PUBLIC_URL'].expected}."
        yield DoctorCheck(name, "warning", f"the check links to {settings.server_url()}", remedy)


def _key(settings: Settings) -> RSAPrivateKey:
    key_or_path = settings.text(APP_KEY) or ""
    pem = key_or_path if "-----BEGIN" in key_or_path else None
    # What is not plainly a path may be a mangled key, which no message must quote.
    if pem is None and 0 < len(key_or_path) < 250:
        pem = read_text(settings.home / Path(key_or_path).expanduser())
    try:
        # Hosts' forms for secrets often turn line breaks into \n or spaces.
        begin, body, end = re.split(r"(?<=KEY-----)|(?=-----END)", pem or "", maxsplit=2)
        lines = [begin.strip(), *body.replace("\\n", " ").split(), end.removesuffix("\\n")]
        key = load_pem_private_key("\n".join(lines).encode(), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise InputError(f"{APP_KEY} is not a valid key; set it to {SETTINGS[APP_KEY].expected}")
    return key
