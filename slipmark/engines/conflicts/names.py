"""Matches identifiers in code to the names that people use for products.

A look-up costs the same however many names there are.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from slipmark.engines.conflicts.uses import Use

# A decision that keeps everything in some cloud regions rules out the rest under one name.
OTHER_REGIONS = "regions other than "
REGION = re.compile(
    r"\b(?:us|eu|ap|sa|ca|me|af|il|mx|europe|asia|australia|(?:north|south)america)"
    r"-(?:north|south|east|west|central){1,2}-?\d"
)

_LONGEST_NAME = 5

# Words that a package adds to a product's name, and that leave it the same product.
_AFFIXES = frozenset(
    """js ts node nodejs py python python3 go golang java rb ruby rs net dotnet php es client
    clients sdk api driver connector adapter provider core common lib cli server browser web
    async aio binary types stubs setup action io com org github dev spring boot starter data
    aws amazon apache google cloud latest srv""".split()  # noqa: SIM905
)
_NAMESPACES = {"com", "org", "io", "net", "software", "google", "azure", "aws_cdk", "airflow"}
# Words that people put around a name, as in "the Kafka queue".
_DESCRIPTIONS = re.compile(
    r"^(?:(?:use|using|the|an?|any|new|plain|amazon|aws|apache|google|hashicorp) +)+"
    r"|(?: +(?:librar(?:y|ies)|packages?|frameworks?|runners?|(?:base )?images?|linux|ones))+$"
    r"| *\(.*"
)


class _Product(NamedTuple):
    """`spellings` maps each to whether it still names the product inside a longer identifier."""

    spellings: dict[str, bool]
    names: tuple[str, ...] = ()
    files: tuple[str, ...] = ()


def tokens(text: str) -> list[str]:
    """Split a name or an identifier into lower-case words."""
    return re.findall(r"[^\W_]+[+#]*", text.lower())


def bare_name(name: str) -> str:
    """Return a name in lower case, without the words that people put around it."""
    return _DESCRIPTIONS.sub("", name.lower().strip()) or name.lower()


@lru_cache(maxsize=50_000)
def name_key(name: str) -> str:
    """Return a key that all the spellings of one product share: Postgres and PostgreSQL."""
    return next(iter(_product(name).spellings))


def is_product(name: str) -> bool:
    """Return whether this is the name of a product that we know."""
    return "".join(tokens(name)) in _products()


def is_distinctive(name: str) -> bool:
    """Return whether a name is no ordinary word."""
    return _product(name).spellings.get("".join(tokens(name)), False)


def mentions(text: str, name: str) -> list[re.Match[str]]:
    """Return each place where a sentence names this product, in any of its spellings."""
    if name.startswith(OTHER_REGIONS):
        return [each for each in REGION.finditer(text) if each[0] not in name]
    return list(_pattern(name).finditer(text))


@lru_cache(maxsize=4096)
def _pattern(name: str) -> re.Pattern[str]:
    # A class is known by the end of its dotted name.
    short = re.findall(r"^(?:[a-z]+\.){2,}([A-Z]\w+)$", name)
    names = filter(None, map(tokens, (bare_name(name), *short, *_product(name).names)))
    spellings = "|".join(r"[\W_]?".join(map(re.escape, each)) for each in names) or "(?!)"
    return re.compile(rf"(?<![^\W_])(?:{spellings})(?![^\W_])", re.IGNORECASE)


class NameIndex:
    """Finds which of many names an identifier stands for."""

    def __init__(self, names: Iterable[str]) -> None:
        self._every: dict[str, list[str]] = {}
        self._distinctive: dict[str, list[str]] = {}
        self._files: list[tuple[re.Pattern[str], str]] = []
        self._regions: dict[str, list[str]] = {}
        for name in dict.fromkeys(names):
            if name.startswith(OTHER_REGIONS):
                self._regions[name] = REGION.findall(name)
            product = _product(name)
            for spelling, distinctive in product.spellings.items():
                self._every.setdefault(spelling, []).append(name)
                if distinctive:
                    self._distinctive.setdefault(spelling, []).append(name)
            self._files += [(re.compile(each), name) for each in product.files]

    def names_in(self, use: Use) -> set[str]:
        """Return the names that a use brings in."""
        if use.kind == "file":
            return {name for pattern, name in self._files if pattern.search(use.identifier)}
        found: set[str] = set()
        if region := REGION.match(use.identifier):
            found = {name for name, kept in self._regions.items() if region[0] not in kept}
        # As a colour or a label, "black" is not the formatter.
        whole = self._distinctive if use.kind == "value" else self._every
        for spelling in _whole_spellings(use):
            found.update(whole.get(spelling, ()))
        # An image or a resource is chosen word by word, so even an ordinary word counts in it.
        within = self._every if use.kind == "image" else self._distinctive
        if use.kind not in ("setting", "value"):
            for spelling in _runs(_searched_words(use)):
                found.update(within.get(spelling, ()))
        return found


def _searched_words(use: Use) -> list[str]:
    words = tokens(use.identifier)[:30]
    if use.kind == "image":
        # A tag runs a name and its version together, as in `22-alpine3.20`.
        return [*words, "", *(each.rstrip("0123456789") for each in words)]
    if use.kind == "command":
        return words[:1] if "." not in use.identifier else []
    if use.kind == "import" and re.fullmatch(r"[a-z_]+(?:\.\w+)+", use.identifier):
        # `billing.kafka_shim` is the project's own module, and `org.apache.kafka` is not.
        first = use.identifier.partition(".")[0]
        return words if first in _NAMESPACES else tokens(first)
    return words


def _whole_spellings(use: Use) -> Iterator[str]:
    """Yield what the identifier is called as a whole, with and without its affixes."""
    identifier = use.identifier
    parts = [identifier]
    if use.kind in ("dependency", "import", "resource"):
        segments = re.split(r"[/:\\]|\.(?!js$)", identifier.partition("@v")[0])
        if identifier.startswith("@"):
            parts += segments[: 2 if segments[0] == "@types" else 1]
        elif use.kind == "resource":
            parts += [*segments[:4], identifier.partition("_")[0]]  # Terraform's provider
        elif use.kind == "import" and segments[0] not in ("github", "com", "org", "io"):
            parts += segments[:1]
        else:
            parts += segments[:4]
    for part in parts:
        words = tokens(part)[:30]
        yield "".join(words)
        yield "".join(w for w in words if w not in _AFFIXES and not re.fullmatch(r"v?\d+", w))


def _runs(words: list[str]) -> Iterator[str]:
    for start in range(len(words)):
        for end in range(start + 1, min(start + _LONGEST_NAME, len(words)) + 1):
            yield "".join(words[start:end])


def _product(name: str) -> _Product:
    whole, bare = "".join(tokens(name)), "".join(tokens(bare_name(name)))
    without_js = re.sub(r"(?<=...)js$", "", bare)
    known = _products()
    found = known.get(whole) or known.get(bare) or known.get(without_js)
    # Capitals inside a word, or several words, make a name that nothing else is called by chance.
    distinctive = bool(re.search(r"[a-z][A-Z]|\w[-_. ]\w", name))
    spellings = dict.fromkeys(filter(None, (bare, whole, without_js)), distinctive)
    return found or _Product(spellings or {name: False})


@cache
def _products() -> dict[str, _Product]:
    products: dict[str, _Product] = {}
    for line in Path(__file__).with_name("products.txt").read_text("utf-8").splitlines():
        if not line or line.startswith("#"):
            continue
        listed, _, rest = line.partition(":")
        names, in_code = listed.split(", "), rest.split()
        spellings = [*names, *(each for each in in_code if not each.startswith("/"))]
        product = _Product(
            {"".join(tokens(each)): not each.endswith("!") for each in spellings},
            tuple(each.rstrip("!").lower() for each in names),
            tuple(each[1:] for each in in_code if each.startswith("/")),
        )
        products |= {"".join(tokens(each)): product for each in names}
    return products
