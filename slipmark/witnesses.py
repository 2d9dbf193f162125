"""From settings to the witnesses that are given the daily checkpoint."""

import re
from base64 import b64decode

from engines.errors import InputError
from slipmark.settings import SETTINGS, Settings
from workflows.witness import Rekor

# An Ed25519 key in DER, as Sigstore's trusted root lists it: a fixed prefix, then 32 bytes.
_ED25519_DER = re.compile(r"MCowBQYDK2VwAyEA[A-Za-z0-9+/]{43}=")


def rekor(settings: Settings) -> Rekor | None:
    url, key = settings.rekor_url, settings.text("SLIPMARK_REKOR_KEY")
    found = _ED25519_DER.search(key or "")
    if key and not found:
        raise InputError(
            f"SLIPMARK_REKOR_KEY is not usable; set it to {SETTINGS['SLIPMARK_REKOR_KEY']}"
        )
    return Rekor(url, b64decode(found[0])[-32:] if found else None) if url else None
