"""Commands that record and check verdicts in a repository."""
