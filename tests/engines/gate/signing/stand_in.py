"""A private Sigstore on loopback: an Actions token service, a certificate authority and a log.

The `sigstore` package signs against it and verifies its bundles unchanged; only the keys differ.
"""

import base64
import json
import struct
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from hashlib import sha256

import jwt
import rfc8785
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, ExtensionOID
from sigstore.models import ClientTrustConfig

from slipmark.engines.gate.signing import keyless
from tests.loopback import serving

ISSUER = "https://token.actions.githubusercontent.com"
WORKFLOW = "https://github.com/acme/api/.github/workflows/review.yml@refs/heads/main"
ALWAYS = {"start": "2020-01-01T00:00:00Z"}
AUTHORITY = x509.Name.from_rfc4514_string("CN=stand-in")


@contextmanager
def private_sigstore(monkeypatch):
    sigstore = Sigstore()
    with serving(sigstore.answer) as sigstore.url:
        config = sigstore.trust_config()
        monkeypatch.setattr(keyless, "public_services", lambda: config)
        monkeypatch.setattr(keyless, "trusted_root", lambda: config.trusted_root)
        yield sigstore


def b64(data):
    return base64.b64encode(data).decode()


def sized(data, width=2):
    return len(data).to_bytes(width) + data


def key_usage(*, authority):
    return x509.KeyUsage(not authority, *[False] * 4, authority, authority, False, False)


class Sigstore:
    def __init__(self):
        self.url = None
        self.log_is_down = False
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.public = self.key.public_key().public_bytes(
            Encoding.DER, PublicFormat.SubjectPublicKeyInfo
        )
        self.key_id = sha256(self.public).digest()
        self.root = (
            self._certificate(AUTHORITY, self.key.public_key(), authority=True)
            .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
            .sign(self.key, hashes.SHA256())
        )

    def token(self, identity=WORKFLOW, audience="sigstore"):
        now = int(time.time())
        claims = {"iss": ISSUER, "sub": identity, "aud": audience, "iat": now, "exp": now + 600}
        return jwt.encode(claims, self.key, "ES256")

    def environment(self, identity=WORKFLOW):
        return {"SIGSTORE_ID_TOKEN": self.token(identity)}

    def answer(self, path, headers, body):
        bearer = headers.get("Authorization", "").removeprefix("Bearer ")
        if path == "/token?job=1&audience=sigstore" and bearer == "the job's secret":
            return 200, {"value": self.token()}
        if "signingCert" in path:
            return 200, self._issue(body, jwt.decode(bearer, options={"verify_signature": False}))
        if "/log/entries" in path and not self.log_is_down:
            return 201, self._enter(body["spec"]["proposedContent"])
        return 400, {"code": 400, "message": "refused"}

    def trust_config(self):
        key = {"rawBytes": b64(self.public), "keyDetails": "PKIX_ECDSA_P256_SHA_256"}
        log = {
            "baseUrl": self.url,
            "hashAlgorithm": "SHA2_256",
            "publicKey": key | {"validFor": ALWAYS},
            "logId": {"keyId": b64(self.key_id)},
        }
        authority = {
            "subject": {"organization": "tests", "commonName": "stand-in"},
            "uri": self.url,
            "certChain": {
                "certificates": [{"rawBytes": b64(self.root.public_bytes(Encoding.DER))}]
            },
            "validFor": ALWAYS,
        }
        service = {"url": self.url, "majorApiVersion": 1, "validFor": ALWAYS, "operator": "tests"}
        config = {
            "mediaType": "application/vnd.dev.sigstore.clienttrustconfig.v0.1+json",
            "trustedRoot": {
                "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
                "tlogs": [log],
                "ctlogs": [log],
                "certificateAuthorities": [authority],
                "timestampAuthorities": [],
            },
            "signingConfig": {
                "mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json",
                "caUrls": [service],
                "rekorTlogUrls": [service],
                "rekorTlogConfig": {"selector": "ANY"},
            },
        }
        return ClientTrustConfig.from_json(json.dumps(config))

    def _sign(self, data):
        return self.key.sign(data, ec.ECDSA(hashes.SHA256()))

    def _certificate(self, subject, key, *, authority):
        now = datetime.now(UTC)
        return (
            x509.CertificateBuilder(AUTHORITY, subject, key, x509.random_serial_number())
            .not_valid_before(now - timedelta(minutes=1))
            .not_valid_after(now + timedelta(minutes=10))
            .add_extension(key_usage(authority=authority), critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
            .add_extension(
                x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key()), False
            )
        )

    def _issue(self, body, claims):
        request = x509.load_pem_x509_csr(base64.b64decode(body["certificateSigningRequest"]))
        name = x509.RFC822Name if "://" not in claims["sub"] else x509.UniformResourceIdentifier
        issuer = x509.ObjectIdentifier("1.3.6.1.4.1.57264.1.1")
        builder = (
            self._certificate(x509.Name([]), request.public_key(), authority=False)
            .add_extension(x509.SubjectAlternativeName([name(claims["sub"])]), critical=True)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CODE_SIGNING]), False)
            .add_extension(x509.UnrecognizedExtension(issuer, claims["iss"].encode()), False)
        )
        # RFC 6962 3.2: the log signs the certificate as it is without the log's own receipt.
        draft = builder.sign(self.key, hashes.SHA256()).tbs_certificate_bytes
        now = struct.pack("!Q", int(time.time()) * 1000)
        signature = self._sign(b"\0\0" + now + b"\0\1" + self.key_id + sized(draft, 3) + b"\0\0")
        receipts = sized(sized(b"\0" + self.key_id + now + b"\0\0\4\3" + sized(signature)))
        octets = (b"\4" if len(receipts) < 128 else b"\4\x81") + sized(receipts, 1)
        receipt = x509.UnrecognizedExtension(
            ExtensionOID.PRECERT_SIGNED_CERTIFICATE_TIMESTAMPS, octets
        )
        leaf = builder.add_extension(receipt, critical=False).sign(self.key, hashes.SHA256())
        chain = [each.public_bytes(Encoding.PEM).decode() for each in (leaf, self.root)]
        return {"signedCertificateEmbeddedSct": {"chain": {"certificates": chain}}}

    def _enter(self, proposed):
        def digest(data):
            return {"algorithm": "sha256", "value": sha256(data).hexdigest()}

        envelope = json.loads(proposed["envelope"])
        signer = {
            "signature": envelope["signatures"][0]["sig"],
            "verifier": proposed["verifiers"][0],
        }
        spec = {
            "envelopeHash": digest(proposed["envelope"].encode()),
            "payloadHash": digest(base64.b64decode(envelope["payload"])),
            "signatures": [signer],
        }
        body = rfc8785.dumps({"apiVersion": "0.0.1", "kind": "dsse", "spec": spec})
        entry = {
            "body": b64(body),
            "integratedTime": int(time.time()),
            "logID": self.key_id.hex(),
            "logIndex": 0,
        }
        root = sha256(b"\0" + body).digest()
        note = f"stand-in\n1\n{b64(root)}\n"
        checkpoint = f"{note}\n— stand-in {b64(self.key_id[:4] + self._sign(note.encode()))}\n"
        proof = {"logIndex": 0, "treeSize": 1, "rootHash": root.hex(), "hashes": []}
        verification = {
            "signedEntryTimestamp": b64(self._sign(rfc8785.dumps(entry))),
            "inclusionProof": proof | {"checkpoint": checkpoint},
        }
        return {root.hex(): entry | {"verification": verification}}
