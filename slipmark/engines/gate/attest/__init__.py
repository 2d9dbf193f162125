"""Recording and retiring verdicts."""
