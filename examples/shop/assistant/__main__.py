"""Reads {"turns": [...]} on standard input, and prints the reply."""

import json
import sys

from assistant.reply_composer import compose_reply

print(compose_reply(json.load(sys.stdin)["turns"]))
