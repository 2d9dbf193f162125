"""Commands about pull requests, evidence and alerts."""
