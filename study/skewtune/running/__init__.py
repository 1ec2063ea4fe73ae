"""Runs a planned study to its end."""
