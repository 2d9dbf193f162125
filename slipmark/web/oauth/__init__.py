"""OAuth sign-in for MCP clients, on the MCP SDK's routes. People confirm a sign-in in Slack."""
