"""Writing the reply."""

from assistant.intent_resolution import resolve_intent

REPLIES = {
    "tracking": "I can track that for you. What is your order number?",
    "returns": "I can start a return. Your refund follows within five days.",
    "price": "I have no price for that item, so I will ask a colleague.",
    "unknown": "Could you tell me a little more?",
}


def compose_reply(turns):
    return REPLIES[resolve_intent(turns)]
