"""Reading the text of settings: from flags, then the environment, then .env files."""

import io
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from slipmark.config.variables import SETTINGS
from slipmark.errors import InputError
from slipmark.util.decoding import decode

FILE_BYTES = 1024 * 1024
ENVIRONMENT = "the environment"

# The secrets that are sent to the address in each setting.
_SECRETS_BY_URL = {
    "SLIPMARK_GITHUB_API_URL": ("SLIPMARK_GITHUB_TOKEN", "SLIPMARK_GITHUB_APP_KEY"),
    "SLIPMARK_URL": ("SLIPMARK_TOKEN",),
    "SLACK_API_URL": ("SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"),
}
_SHELL_PREFIX = re.compile(r"^[ \t]*(?:set[ \t]+|\$env:)", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Value:
    text: str = field(repr=False)
    source: str


def read_sources(
    flags: Mapping[str, object], environment: Mapping[str, str], *, working_directory: bool
) -> tuple[Path, dict[str, Value]]:
    """Return the data folder, and each setting's text from the first source that has it."""
    flag_texts = {name: str(value) for name, value in flags.items() if value is not None}
    explicit = _values(environment, ENVIRONMENT) | _values(flag_texts, "a flag")
    local = _read_env(Path.cwd() / ".env") if working_directory else {}
    named = (local | explicit).get("SLIPMARK_HOME")
    home = Path(os.path.expanduser(named.text)) if named else _default_home()  # noqa: PTH111
    home = home.absolute()
    stored = _read_env(home / ".env")
    stored.pop("SLIPMARK_HOME", None)
    trusted = stored | explicit
    secrets_by_url = dict(_SECRETS_BY_URL)
    if "SLIPMARK_LLM_MODEL" in local | trusted:
        secrets_by_url["OPENAI_BASE_URL"] = ("OPENAI_API_KEY",)
    for address, secrets in secrets_by_url.items():
        exposed = [name for name in secrets if name in trusted]
        if address in local and address not in trusted and exposed:
            raise InputError(
                f"{local[address].source} sets {address}, which would be sent the {exposed[0]} "
                f"from {trusted[exposed[0]].source}; set both in the same place"
            )
    return home, local | trusted


def read_text(path: Path) -> str | None:
    """Return a settings file's text, or None if there is no such file."""
    try:
        # A folder named .env is someone's virtual environment.
        if not path.is_file():
            return None
        if path.stat().st_size > FILE_BYTES:
            raise InputError(
                f"{path} is over 1 MB, which is the limit for a settings file; shorten it"
            )
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}); let this user read it") from None
    text = decode(content)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_variable(name: str, home: Path) -> str:
    """Return a variable that slipmark.toml refers to, or "" if it is not set."""
    exported = os.environ.get(name, "").strip()
    return exported or _parse_env(home / ".env").get(name.upper(), "").strip()


def _default_home() -> Path:
    from platformdirs import user_data_path

    return user_data_path("slipmark", False)


def _read_env(path: Path) -> dict[str, Value]:
    return _values(_parse_env(path), str(path))


def _parse_env(path: Path) -> dict[str, str]:
    text = read_text(path)
    if not text:
        return {}
    from dotenv.parser import parse_stream  # slow to load, and an edit hook waits for this

    found = {}
    for line in parse_stream(io.StringIO(_SHELL_PREFIX.sub("", text))):
        written = line.original.string.strip().removeprefix("export ").upper()
        if line.key and line.value is not None:
            found[line.key.upper()] = line.value.strip("“”‘’")
        elif name := next((name for name in SETTINGS if written.startswith(name)), None):
            # Other programs' lines may share the file, and are not ours to judge.
            raise InputError(f"cannot read {name} in {path}; write it as {name}=value")
    return found


def _values(variables: Mapping[str, str], source: str) -> dict[str, Value]:
    texts = {name: variables.get(name, "").strip() for name in SETTINGS}
    return {name: Value(text, source) for name, text in texts.items() if text}
