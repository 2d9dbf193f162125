"""Pull requests in Slack: one thread each, with its override and its requests for approval."""
