"""How GitHub shows a file to its reviewer, judged by the file's name."""

from typing import Literal


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_OTHER_MARKUP = _words(
    "rst rest adoc asciidoc asc org textile rdoc pod creole mediawiki wiki rmd svg ipynb"
)
_RAW = _words(
    """json jsonc json5 yml yaml toml ini cfg conf env lock csv tsv xml htm html css scss less js
    mjs cjs jsx ts mts cts tsx py rb go rs java kt kts swift c h cc cpp hpp cs php pl sh bash zsh
    fish ps1 bat cmd sql lua r dart scala ex exs erl hs ml clj vue svelte tf hcl gradle properties
    dockerfile gitignore gitattributes editorconfig"""
)
# A fence's language is never displayed, so an unknown one could be a message.
LANGUAGES = _words(
    """apache astro bash bat batch c c# c++ cc cjs clj clojure cmake cmd console cpp crystal cs
    csharp css csv cts cxx dart diff docker dockerfile dotenv editorconfig elixir elm env erl erlang
    ex exs fish fs fsharp gitattributes gitignore go golang gql gradle graphql groovy h haskell hcl
    hpp hs htm html http ini java javascript js json json5 jsonc jsonl jsx julia kotlin kt less log
    lua make makefile markdown md mdx mjs ml mts mysql nginx nim nix node objc objective-c ocaml
    output patch perl pgsql php pl plain plaintext powershell prisma properties proto protobuf ps1
    psql pwsh py python python3 r rb regex rs ruby rust sass scala scss sh shell shellsession sql
    sqlite svelte swift terraform text tf toml ts tsv tsx txt typescript vim viml vue xml yaml yml
    zig zsh"""
)

BEGIN_MARKER = "<!-- slipmark:begin -->"
END_MARKER = "<!-- slipmark:end -->"


def shown_as(path: str) -> Literal["markdown", "raw", "other markup"]:
    _, dot, extension = path.rpartition("/")[2].lower().rpartition(".")
    if dot and extension in _RAW:
        return "raw"
    return "other markup" if dot and extension in _OTHER_MARKUP else "markdown"


def decode(content: bytes) -> str:
    """The text without its byte order mark, and with CR and CRLF as LF, as Markdown reads it."""
    return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
