"""The server's work on pull requests: fetching, checking and answering for them."""
