"""The truth about an op: its exact value and derivative at a point, and the error allowed."""
