"""Results, computed from a study directory's records."""
