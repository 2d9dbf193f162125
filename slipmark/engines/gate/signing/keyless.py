"""The only module that touches the `sigstore` package."""

import base64
import json
import urllib.request
from collections.abc import Mapping
from functools import cache
from http.client import HTTPException
from importlib import resources
from typing import Any
from urllib.parse import quote

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from sigstore import dsse
from sigstore.errors import VerificationError
from sigstore.models import Bundle, ClientTrustConfig, TrustedRoot
from sigstore.oidc import IdentityError, IdentityToken
from sigstore.sign import Signer, SigningContext
from sigstore.verify import Verifier, policy

from slipmark.engines.gate.signing.payloads import INTOTO_PAYLOAD, Payload
from slipmark.errors import InputError, RefusedError, UnavailableError

_PUBLIC_INSTANCE = "https://tuf-repo-cdn.sigstore.dev"


def sign(payload: Payload, environment: Mapping[str, str]) -> dict[str, Any]:
    try:
        token = IdentityToken(_identity_token(environment))
    except IdentityError as error:
        raise InputError(
            f"cannot sign: {error}; it must be a current OIDC token for the audience `sigstore`"
        ) from error
    try:
        with SigningContext.from_trust_config(public_services()).signer(token) as signer:
            bundle = _sign_envelope(signer, payload)
    except Exception as error:  # its HTTP, TUF and certificate errors share no base class
        raise UnavailableError(
            f"Sigstore did not sign ({_cause(error)}); nothing was written, so try again"
        ) from error
    document: dict[str, Any] = json.loads(bundle.to_json())
    return document


def verify(document: object, payload: Payload, issuer: str) -> str:
    """The identity that signed `payload`. Raises RefusedError unless the bundle proves it."""
    verifier = Verifier(trusted_root=trusted_root())
    try:
        bundle = Bundle.from_json(json.dumps(document))
        signed = verifier.verify_dsse(bundle, _Issuer(issuer))
        names = bundle.signing_certificate.extensions.get_extension_for_class(
            x509.SubjectAlternativeName
        ).value
    except Exception as error:  # a hostile bundle can fail in any of the parsers beneath
        raise RefusedError(f"Sigstore's check failed: {_cause(error)}") from error
    if signed != payload:
        raise RefusedError("the bundle contains two different payloads")
    for name in names:
        if isinstance(name, x509.UniformResourceIdentifier | x509.RFC822Name):
            return name.value
    raise RefusedError("the certificate names no workflow or e-mail address")


def public_services() -> ClientTrustConfig:
    return ClientTrustConfig.production()


@cache
def trusted_root() -> TrustedRoot:
    """The keys that came with the package. Its cache in the home folder is neither checked when
    offline nor renewed by an upgrade, so we leave that alone."""
    store = resources.files("sigstore._store") / quote(_PUBLIC_INSTANCE, safe="")
    with resources.as_file(store / "trusted_root.json") as path:
        return TrustedRoot.from_file(str(path))


class _Issuer:
    """Either of the two certificate extensions may name the issuer."""

    def __init__(self, issuer: str) -> None:
        self._either = policy.AnyOf([policy.OIDCIssuer(issuer), policy.OIDCIssuerV2(issuer)])
        self._issuer = issuer

    def verify(self, cert: x509.Certificate) -> None:
        try:
            self._either.verify(cert)
        except VerificationError as error:
            raise VerificationError(f"the signer was not vouched for by {self._issuer}") from error


def _sign_envelope(signer: Signer, payload: Payload) -> Bundle:
    if payload.type == INTOTO_PAYLOAD:
        return signer.sign_dsse(dsse.Statement(payload.body))
    # The package's public call signs in-toto statements only, so this repeats its steps.
    certificate = signer._signing_cert()
    signature = signer._private_key.sign(dsse._pae(*payload), ec.ECDSA(hashes.SHA256()))
    fields = {
        "payload": base64.b64encode(payload.body).decode(),
        "payloadType": payload.type,
        "signatures": [{"sig": base64.b64encode(signature).decode()}],
    }
    envelope = dsse.Envelope._from_json(json.dumps(fields))
    entry = signer._signing_ctx._rekor._build_dsse_request(envelope, certificate)
    return signer._finalize_sign(certificate, envelope, entry)


def _identity_token(environment: Mapping[str, str]) -> str:
    if token := environment.get("SIGSTORE_ID_TOKEN", "").strip():
        return token
    url = environment.get("ACTIONS_ID_TOKEN_REQUEST_URL")
    bearer = environment.get("ACTIONS_ID_TOKEN_REQUEST_TOKEN")
    if not (url and bearer):
        raise InputError(
            "cannot sign without an identity: give the Actions job `id-token: write`, "
            "or set SIGSTORE_ID_TOKEN"
        )
    try:
        request = urllib.request.Request(f"{url}{'&' if '?' in url else '?'}audience=sigstore")
        request.add_unredirected_header("Authorization", f"Bearer {bearer}")
        with urllib.request.urlopen(request, timeout=30) as response:
            return str(json.load(response)["value"])
    except (OSError, HTTPException, ValueError, KeyError, TypeError) as error:
        raise UnavailableError(
            f"GitHub Actions gave no identity token ({type(error).__name__}); run the job again"
        ) from error


def _cause(error: Exception) -> str:
    return " ".join(str(error).split())[:200] or type(error).__name__
