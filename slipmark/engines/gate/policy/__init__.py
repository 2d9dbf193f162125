"""Finding and parsing the policy, and reporting results under it."""
