import pytest

from slipmark.engines.conflicts.inference import banned_by, displaced_by


@pytest.mark.parametrize(
    ("statement", "names"),
    [
        ("Use Zod for validation instead of Yup.", ["Yup"]),
        ("Go services log with slog, no logrus or zap.", ["logrus", "zap"]),
        ("Use structlog for logging, not loguru.", ["loguru"]),
        ("We're switching from Postmark to Amazon SES.", ["Postmark"]),
        ("We're dropping Terraform and moving to Pulumi.", ["Terraform"]),
        ("Stop using arrow in the scheduler.", ["arrow"]),
        ("Don't add Lombok to any new module.", ["Lombok"]),
        ("Lombok is banned; write records.", ["Lombok"]),
        ("We picked Postgres over MySQL for orders.", ["MySQL"]),
        ("Replace Enzyme with Testing Library.", ["Enzyme"]),
        (
            "No Redis, Memcached or Hazelcast: cache in process.",
            ["Redis", "Memcached", "Hazelcast"],
        ),
        ("No Kafka, SQS is enough.", ["Kafka"]),
        ("We're moving off Heroku, Render from now on.", ["Heroku"]),
        ("No ORMs such as GORM; write SQL.", ["ORMs", "GORM"]),
        ("Never use `left-pad`.", ["left-pad"]),
        ("We are not renewing New Relic.", ["New Relic"]),
        ("Everything runs in europe-west4 only.", ["regions other than europe-west4"]),
        ("Use Postgres for billing.", []),
        ("Never call Stripe from the browser.", []),
        ("Don't store sessions in Redis.", []),
        ("We are standardising on Vite, so Webpack is going away.", ["Webpack"]),
        ("Tests are written in Playwright and Cypress is being phased out.", ["Cypress"]),
        ("Please don't reach for Lombok in the Java services.", ["Lombok"]),
        ("Ruff takes over from flake8 and black.", ["flake8", "black"]),
        ("Tracing uses OpenTelemetry, no New Relic agents.", ["New Relic"]),
        ("The ORM is SQLAlchemy and Peewee doesn't belong in this codebase.", ["Peewee"]),
        ("We won't run anything on Lambda, everything is on ECS.", ["Lambda"]),
        ("Postgres is primary; Redis never holds the source of truth.", []),
        ("Use Terraform, and never bypass Atlantis.", []),
        ("Stripe handles cards and PayPal is not going away.", []),
        ("Kafka messages are dropped after seven days.", []),
        ("Releases are frozen in December.", []),
        ("Run integration tests against Postgres, not mocks.", []),
        ("We don't need Datadog alerts for staging.", []),
        ("TypeScript is strict and any is banned.", []),
        ("No deploys on Fridays.", []),
        ("No Friday deploys, no exceptions.", []),
        ("Tests are mandatory, not optional.", []),
        ("Raise the limit from 100 to 300.", []),
        ("Copy events from Postgres to Snowflake every night.", []),
        ("No PII in Datadog.", []),
        ("We are not dropping Redis.", []),
        ("Services talk over gRPC.", []),
        ("Serve everything over HTTPS.", []),
        ("Backups are copied to us-east-2.", []),
    ],
)
def test_what_a_statement_bans(statement, names):
    assert banned_by(statement) == names


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        ("Use Postgres for billing.", "Use Aurora for billing.", ["Postgres"]),
        ("Python services use requests.", "Outbound calls use httpx.", ["requests"]),
        ("Jest is our runner for TypeScript.", "Tests run on Vitest.", ["Jest"]),
        ("Credentials go in Vault.", "Credentials go in AWS Secrets Manager.", ["Vault"]),
        ("Use PostgreSQL 15.", "Use Postgres 16.", ["PostgreSQL 15"]),
        ("Keep logs in Datadog for 90 days.", "Keep logs for 30 days.", []),
        ("Use Redis for sessions.", "Sessions move to Postgres; Redis stays for caching.", []),
    ],
)
def test_the_choice_of_a_replaced_decision(old, new, names):
    assert displaced_by(new, old) == names


@pytest.mark.parametrize(
    ("statement", "names"),
    [
        ("No new moment.js anywhere.", ["moment.js"]),
        ("No DynamoDB or MongoDB.", ["DynamoDB", "MongoDB"]),
        ("Swap Stripe for Adyen.", ["Stripe"]),
        ("No `leftpad`, because it is unmaintained.", ["leftpad"]),
        ("No Kafka or Redis in unit tests.", []),
        ("Drop Redis snapshots.", []),
        ("No third-party trackers.", []),
        ("No SSO.", []),
        ("Dropbox Sign is used for contracts.", []),
    ],
)
def test_a_card_gets_only_the_products_that_are_banned_outright(statement, names):
    assert banned_by(statement, certain=True) == names
