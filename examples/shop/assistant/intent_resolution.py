"""Deciding what the customer wants now."""

import os

CUES = {
    "tracking": ("track", "where is"),
    "returns": ("return", "refund"),
    "price": ("price", "how much"),
}


def intent_of(text):
    return next((name for name, cues in CUES.items() if any(c in text.lower() for c in cues)), None)


def resolve_intent(turns):
    said = [intent_of(turn["text"]) for turn in turns if turn["role"] == "user"]
    intents = [intent for intent in said if intent] or ["unknown"]
    if os.environ.get("SHOP_FIXED") == "1":
        return intents[-1]
    return intents[0]  # the planted fault: the first topic wins over the latest
