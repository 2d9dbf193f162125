"""Background workers and periodic jobs."""
