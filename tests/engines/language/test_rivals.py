import pytest

from slipmark.engines.language.matching import Matcher
from tests.engines.language.test_matching import corpus, settled, topic
from tests.model import embedder

OTHERS = [
    "Standup is at 9:30",
    "Annual leave is 25 days",
    "The office is in Leeds",
    "Invoices are due in 30 days",
    "Designs are made in Figma",
    "Laptops are encrypted",
    "We support the last two browser versions",
    "Prices are shown with tax",
    "Retros are on Fridays",
    "The logo is blue",
    "Interviews have three rounds",
]


@pytest.fixture(scope="module", params=["model", "words"])
def matcher(request):
    return Matcher(embedder() if request.param == "model" else None)


@pytest.fixture(params=[0, len(OTHERS)], ids=["alone", "among others"])
def others(request):
    return OTHERS[: request.param]


def rivals(matcher, statement, passages):
    return matcher.rivals(statement, passages, corpus(passages))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Use Terraform for infrastructure", "We're dropping Terraform and moving to Pulumi"),
        ("Terraform manages our infrastructure", "Ditch Terraform, we'll use Pulumi"),
        ("Use Blorp for rotas", "We are dropping Blorp in favour of Zimbly"),
        ("Use Blorp for rotas", "We no longer use Blorp"),
        ("Use Blorp for rotas", "Stop using Blorp for rotas"),
        ("Rotas are made in Blorp", "Zimbly replaces Blorp"),
        ("Rotas are made in Blorp", "We're moving off Blorp"),
        ("Use Postmark for e-mail", "We're switching from Postmark to Amazon SES"),
        ("Postmark sends our receipts", "We're switching from Postmark to Amazon SES"),
        ("Builds run on Jenkins", "Migrate CI from Jenkins to Buildkite"),
        ("Use RabbitMQ for the job queue", "Use NATS for the job queue"),
        ("Use RabbitMQ for the job queue", "We'll use NATS instead of RabbitMQ"),
        (
            "Pull requests need two reviewers",
            "We no longer need two reviewers on pull requests, one is enough",
        ),
        ("Releases need a QA sign-off", "Releases no longer need a QA sign-off"),
        ("Deploys require manager approval", "We no longer require manager approval for deploys"),
        ("Pull requests need two reviewers", "Pull requests need one reviewer"),
        (
            "Sessions time out after 30 minutes",
            "Security wants it shorter: sessions time out after 5 minutes",
        ),
        ("Backups are kept for 30 days", "Legal asked for more, so backups are kept for 90 days"),
        ("Backups are kept for 30 days", "Change of plan - backups are kept for 90 days"),
        ("Backups are kept for 30 days", "To save money, backups are kept for 7 days"),
        ("Backups are kept for 30 days", "Backups are now kept for 3 months"),
        ("Use Okta for SSO", "Finance complained about the price: use Auth0 for SSO"),
        ("The rate limit is 100 requests a minute", "The rate limit is 300 requests a minute"),
        ("Retry failed jobs 3 times", "Retry failed jobs 5 times"),
        ("Uploads are capped at 10 MB", "Raise the upload cap from 10 MB to 50 MB"),
        ("The Pro plan costs $20", "The Pro plan costs $25"),
    ],
)
def test_a_plain_reversal_is_preselected_and_nothing_else_is_asked(matcher, others, old, new):
    found = rivals(matcher, new, settled(old, *others))
    assert [(each.topic, each.confident) for each in found if each.plausible] == [(1, True)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Use Postgres for billing", "Postgres backups now run hourly"),
        ("Use Postgres for billing", "We're sticking with Postgres for billing, it works"),
        ("Use Postgres for billing", "We're moving analytics to Postgres"),
        ("Use Postgres for billing", "We no longer use Postgres for analytics"),
        ("Changes to the Cobalt API need a review", "Changes to the Iris API need a review"),
        ("Move the Cobalt database to Aurora", "Move the Iris database to Spanner"),
        ("Use S3 for uploads", "Move backups from S3 to Glacier"),
        ("Use Terraform for infrastructure", "We're not dropping Terraform"),
        ("Use Terraform for infrastructure", "We're moving Terraform state to S3"),
        ("Use Datadog for errors", "Mobile team: use Sentry for errors"),
        ("Use Datadog for errors", "For the mobile app: use Sentry for errors"),
        ("Audit logs are kept for 7 years", "Access logs are now kept for 30 days"),
        ("Audit logs are kept for 7 years", "Debug logs are kept for 3 days, they are huge"),
        ("Admin sessions expire after 15 minutes", "Customer sessions now expire after 8 hours"),
        ("Pull requests need two reviewers", "Pull requests now also need a green build"),
        ("Pull requests need two reviewers", "We no longer need a ticket for pull requests"),
    ],
)
def test_what_can_hold_beside_a_decision_is_not_preselected(matcher, others, old, new):
    assert not any(each.confident for each in rivals(matcher, new, settled(old, *others)))


def test_a_reversal_with_no_word_in_common_is_asked_about():
    passages = settled("Staff get 20% off", *OTHERS)
    found = rivals(Matcher(embedder()), "The employee discount goes up to a quarter", passages)
    assert [each.topic for each in found if each.plausible] == [1]


def test_a_waiting_proposal_does_not_hide_the_decision_that_both_oppose():
    passages = settled("We install packages with Yarn", *OTHERS)
    passages += topic(99, "Switch to pnpm workspaces", standing="open")
    found = rivals(Matcher(embedder()), "Switch to pnpm", passages)
    assert 1 in [each.topic for each in found if each.plausible]
