//! Calls REST services and MCP servers of either era.
