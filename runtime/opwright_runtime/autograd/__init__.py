"""Gradients at run time: the pullback of one call, Tensor and its tape, and the transforms."""
