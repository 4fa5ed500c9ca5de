"""What generated packages import: promotion, shapes, dispatch, gradients and the C drivers."""

# PyPI refuses a version with a `+` part, so no stranger's package there can satisfy a pin on this.
__version__ = "0.1.0+source"
