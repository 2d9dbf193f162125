"""The search index over decisions: words and vectors."""
