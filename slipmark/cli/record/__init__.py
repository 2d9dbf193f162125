"""Commands that read decisions."""
