"""Small helpers that load only the standard library and serve every layer."""
