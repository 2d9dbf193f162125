import pytest

from slipmark.engines.conflicts.plans import brings_in


@pytest.mark.parametrize(
    "action",
    [
        "Add a Postgres table for refunds",
        "add a PostgreSQL read replica",
        "Move billing to Postgres to save money",
        "Migrate refunds from Aurora back to Postgres",
        "Replace the Aurora cluster with Postgres",
        "Swap Aurora for Postgres",
        "Remove the cache and add Postgres",
        "Use Postgres instead of Aurora",
        "Why not? Store refunds in Postgres.",
        "List refunds from a new Postgres table",
        "Aurora -> Postgres",
        "Audit events go into Postgres",
        "Read orders from a Postgres replica",
    ],
)
def test_an_action_that_brings_it_in(action):
    assert brings_in(action, "Postgres")


@pytest.mark.parametrize(
    "action",
    [
        "Postgres",
        "Why not Postgres?",
        "can we still use Postgres",
        "Remove the Postgres driver",
        "Remove Redis, Kafka and Postgres",
        "Move billing off Postgres",
        "Migrate the Postgres tables to Aurora",
        "Copy the refunds from Postgres to Aurora",
        "Replace Postgres with Aurora",
        "Use Aurora, not Postgres",
        "Use Aurora instead of Postgres",
        "Take Postgres out of the build",
        "Postgres -> Aurora",
        "Document why we left Postgres",
        "Add a PostgREST client",
    ],
)
def test_an_action_that_leaves_it_or_asks(action):
    assert not brings_in(action, "Postgres")
