"""Metrics and decision rules: NumPy on labels and scores alone."""
