"""Ops on the arrays of other libraries. A bridge is imported when its first array is seen."""
