backends:
  tickets: { mcp: "http://tickets/mcp", prefix: tickets_ }
  notes: { mcp: "http://notes:9000/mcp", prefix: notes_ }
