"""GitHub, by polling: pull requests in, the required check out, and what landed."""
