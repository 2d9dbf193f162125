import pytest

from slipmark.engines.language.references import stances, without_replacement_note


@pytest.mark.parametrize(
    "text",
    [
        "This replaces D-33, credentials go in AWS Secrets Manager",
        "Use NATS (supersedes D-33)",
        "Use NATS instead of d-33",
        "Replacing the old decision D-33: use NATS",
        "Supersedes: D-33",
        "Scrap D-33, we use NATS",
        "D-33 is superseded. Use NATS",
        "D-33 no longer applies",
        "We are not on Kafka, so this reverses D-33",
    ],
)
def test_a_decision_is_replaced_by_number(text):
    assert stances(text) == {33: "replaces"}


@pytest.mark.parametrize(
    "text",
    [
        "In line with D-33, CI secrets go in Vault too",
        "Per D-33, rotate the keys",
        "This does not replace D-33",
        "This doesn’t supersede D-33",
        "Use NATS for events, without overriding D-33",
        "D-33 still stands",
        "D-33 is not replaced",
    ],
)
def test_a_decision_is_kept_by_number(text):
    assert stances(text) == {33: "keeps"}


@pytest.mark.parametrize(
    "text", ["D-33 was a mistake", "This partly replaces D-33", "Replaces D-33's second half"]
)
def test_anything_else_only_mentions_it(text):
    assert stances(text) == {33: "mentions"}


def test_each_number_has_its_own_stance():
    text = "Replaces D-3, D-4 and D-5, in line with D-9; fixes POD-12"
    assert stances(text) == {3: "replaces", 4: "replaces", 5: "replaces", 9: "keeps"}


@pytest.mark.parametrize(
    "text",
    [
        "This replaces D-33, keys go in Doppler",
        "Supersedes D-3, D-4 and D-5: keys go in Doppler",
        "Replacing D-33 - keys go in Doppler",
        "Instead of D-33, keys go in Doppler",
        "Keys go in Doppler (replaces D-33)",
        "Keys go in Doppler, which overrides D-33.",
    ],
)
def test_a_note_of_what_is_replaced_is_not_part_of_the_statement(text):
    assert without_replacement_note(text) == "Keys go in Doppler"


@pytest.mark.parametrize(
    "text",
    [
        "Scrap D-33",
        "Replaces D-3, D-4 and D-5",
        "Scrap D-33, nobody uses it",
        "This replaces D-33, obviously",
        "Replace D-33 with Doppler",
        "This replaces D-33, but only for mobile",
        "Keys go in Doppler, which does not replace D-33",
        "As in D-33, keys go in Doppler",
    ],
)
def test_a_reference_that_the_statement_needs_stays(text):
    assert without_replacement_note(text) == text
