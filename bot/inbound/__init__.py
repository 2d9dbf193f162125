"""Receives Slack's events and stores them in the inbox."""
