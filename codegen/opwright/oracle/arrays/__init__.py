"""The oracle for ops that are not elementwise: one small call becomes a graph of scalars."""
