"""The default embedding model, loaded once for the whole test run."""

from functools import cache

from slipmark.engines.language.embedding import load_embedder
from slipmark.errors import UnavailableError
from tests.needs import missing


@cache
def _load():
    try:
        return load_embedder()
    except UnavailableError as error:
        return error


def embedder():
    loaded = _load()
    if isinstance(loaded, UnavailableError):
        missing(f"needs the embedding model ({loaded})")
    return loaded
