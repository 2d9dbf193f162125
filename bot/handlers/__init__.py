"""Handles messages, reactions, commands, clicks and forms."""
