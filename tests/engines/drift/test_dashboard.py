"""The dashboard, in a browser."""

from slipmark.engines.drift.dashboard import render
from slipmark.engines.drift.history import RUNS_KEPT, PastLock, PastRun, RunHistory


def past(pack, *statuses):
    return PastRun(
        id="run",
        timestamp="2026-03-01T09:30:00Z",
        pack_id=pack,
        total=len(statuses),
        passed=statuses.count("pass"),
        drifted=statuses.count("drift"),
        commit="0123456789abcdef",
        dirty=True,
        locks=[PastLock(key=f"{pack}-{at}", status=each) for at, each in enumerate(statuses)],
    )


def two_packs():
    history = RunHistory(runs=[])
    history.add(past("support-assistant", "drift", "outdated", "pass"), "Acme")
    for number in range(RUNS_KEPT + 5):
        history.add(past("billing", "pass", "drift" if number % 9 == 1 else "pass"), None)
    return history


def test_one_packs_passes_do_not_hide_anothers_drift(browser):
    history, page = two_packs(), browser.new_page()
    assert len(history.runs) == RUNS_KEPT
    page.set_content(render(history))
    tiles = zip(*(page.locator(each).all_inner_texts() for each in ("dt", "dd")), strict=True)
    expected = {"Locks": "5", "Passed": "3", "Drifted": "1", "Errored": "0", "Out of date": "1"}
    assert dict(tiles) == expected
    assert page.locator("article h3").first.inner_text() == "support-assistant-0"


def test_on_a_phone_nothing_scrolls_sideways_and_the_charts_text_keeps_its_size(browser):
    page = browser.new_page(viewport={"width": 360, "height": 740})
    page.set_content(render(two_packs()))
    overflowing = "all => all.filter(each => each.scrollWidth > each.clientWidth).length"
    assert page.locator("html, .card").evaluate_all(overflowing) == 0
    assert page.locator("svg text").first.bounding_box()["height"] >= 12
