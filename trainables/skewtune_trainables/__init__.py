"""Everything that learns from rows: encoders, losses, networks, methods and metrics."""
