import pytest

from slipmark.engines.language.kinds import mentions


def kinds(text):
    return {kind for each in mentions(text) for kind in each.kinds}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("We install with Yarn", "pnpm from now on"),
        ("continuous integration", "Builds move to GitHub Actions"),
        ("Linear, from Monday", "Which issue trackers?"),
        ("监控使用Datadog", "prometheus"),
        ("Write it in Go", "C++"),
    ],
)
def test_names_and_phrases_for_one_job_share_a_kind(one, other):
    assert kinds(one) & kinds(other)


@pytest.mark.parametrize("text", ["Go with the plan", "a linear scan", "two pages per account", ""])
def test_an_ordinary_word_is_not_a_product(text):
    assert kinds(text) == set()
