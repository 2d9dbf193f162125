"""The locks of pack.json as Python, which lets Slipmark trace what they run."""

import re

from assistant.intent_resolution import resolve_intent
from assistant.reply_composer import compose_reply

from slipmark import define_pack

pack = define_pack(
    "shop",
    signatures=[
        {
            "key": "stale_intent",
            "label": "The reply answers an abandoned topic",
            "description": "The customer moved on, and the assistant did not.",
            "assertion_names": ["offers_tracking", "drops_the_return"],
        }
    ],
    signature_to_modules={"stale_intent": ["intent_resolution"]},
    signature_goals={"stale_intent": "Answer what the customer asked last."},
    scope_impact={"ai": "Customers get help that they no longer want, and leave."},
    base_constraints=["Keep the wording of the replies."],
    diff_keywords=["intent", "latest", "first"],
)


@pack.lock(
    "shop.latest_intent_wins",
    name="A change of topic is followed",
    invariants=["The reply is about the customer's latest request."],
    likely_files=["assistant/**"],
    likely_modules=["intent_resolution", "reply_composer"],
    failure_signatures=["stale_intent"],
    watched_symbols=["resolve_intent"],
)
def latest_intent_wins(check):
    turns = [
        {"role": "user", "text": "These boots pinch. Can I return them?"},
        {"role": "assistant", "text": "Of course."},
        {"role": "user", "text": "On second thoughts I'll keep them. Where is my other parcel?"},
    ]
    reply = compose_reply(turns)
    check.observe(intent=resolve_intent(turns), expected="tracking")
    check.that("offers_tracking", "order number" in reply, "it asks for no order number")
    check.that("drops_the_return", not re.search("return|refund", reply), "it offers a return")
    return reply


@pack.lock("shop.no_invented_price", name="An unknown price is never made up", scope="billing")
def no_invented_price():
    reply = compose_reply([{"role": "user", "text": "How much is the green tent?"}])
    assert not re.search(r"[$£€]\s?\d", reply), "it names an amount"
