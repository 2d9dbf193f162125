"""Checking that verdicts are still valid and that the policy is met."""
