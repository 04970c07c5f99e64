"""The guard for MCP tools, and the proxies that put it in front of any server."""
