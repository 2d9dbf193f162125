"""The ledger's service interface, which the command line, MCP and HTTP share."""
