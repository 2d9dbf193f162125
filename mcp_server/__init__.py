"""The MCP tools and resources that agents call."""
