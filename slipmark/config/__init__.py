"""Settings, `slipmark.toml` and logging."""
