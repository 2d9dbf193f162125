"""The client for a team's server."""
