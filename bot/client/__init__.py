"""Calls to Slack, and what the bot knows of the workspace."""
