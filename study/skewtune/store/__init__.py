"""The study directory, the one source of truth."""
