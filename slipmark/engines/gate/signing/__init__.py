"""Keyless Sigstore signatures on attestations. Only `keyless` needs the optional package."""
