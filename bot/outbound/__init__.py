"""Sends what the bot has queued."""
