"""Holds the timing model and the tuner to times that others have measured and published."""
