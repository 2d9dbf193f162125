"""The HTTP listener: the API, the MCP endpoint and health."""
