"""A small Slack on 127.0.0.1: Web API, Socket Mode and a page to play in.

It follows Slack's documentation and refuses what Slack is known to refuse.
It has not been compared with the real service.
"""

from slipmark.seed.slack.sandbox import Sandbox
from slipmark.seed.slack.text import text_of

__all__ = ["Sandbox", "text_of"]
