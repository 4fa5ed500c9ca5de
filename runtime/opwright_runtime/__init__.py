"""What generated packages import: promotion, shapes, dispatch, gradients and the C drivers."""

__version__ = "0.1.0"
