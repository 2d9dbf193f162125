import httpx2
import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import OpenAPIV31SpecValidator

from slipmark.ledger import tokens
from slipmark.web import api
from slipmark.workflows.service.ledger_api import DecisionPage
from slipmark.workflows.service.operations import operation
from tests.web.hosting import application, bearer, hosting


@pytest.fixture
def http(ledger):
    with hosting(application(ledger)) as url, httpx2.Client(base_url=url, trust_env=False) as http:
        yield http


def test_the_document_needs_no_token_is_valid_and_covers_every_route(http):
    document = http.get("/openapi.json").raise_for_status().json()
    OpenAPIV31SpecValidator(document).validate()
    described = {(verb, path) for path, verbs in document["paths"].items() for verb in verbs}
    served = {(min(route.methods).lower(), f"/api{route.path}") for route in api.routes()}
    assert described == served | {("post", "/api/ingest")}
    assert document["security"] == [{"bearer": []}]
    assert document["components"]["securitySchemes"]["bearer"]["scheme"] == "bearer"


def test_real_requests_replies_and_errors_match_their_schemas(ledger, http):
    document = http.get("/openapi.json").json()
    http.headers.update(bearer(tokens.create(ledger, "ci", ["read", "propose", "attest"])))

    def check(value, described):
        schema = described["content"]["application/json"]["schema"]
        Draft202012Validator(schema | {"components": document["components"]}).validate(value)

    for path, body in {
        "/api/binding": {"topic": "Postgres"},
        "/api/search": {"statuses": ["settled"]},
        "/api/waiting": {},
        "/api/citations": {"decisions": [1]},
        "/api/preflight": {"action": "Move to Aurora"},
        "/api/proposals": {"statement": "Adopt Okta for SSO"},
        "/api/activity": {"kind": "drift", "outcome": "pass"},
        "/api/verify": {},
    }.items():
        described = document["paths"][path]["post"]
        check(body, described["requestBody"])
        check(http.post(path, json=body).raise_for_status().json(), described["responses"]["200"])
        check(http.post(path, json={"x": 1}).json(), document["components"]["responses"]["Error"])
    for path in ("/api/token", "/api/decisions/{decision}"):
        reply = http.get(path.format(decision="D-1")).raise_for_status().json()
        check(reply, document["paths"][path]["get"]["responses"]["200"])


def test_an_operation_with_loose_arguments_cannot_be_declared():
    def loose(self, topic: str) -> DecisionPage: ...

    with pytest.raises(TypeError, match="only `request`"):
        operation("POST", "/loose")(loose)
