"""What every layer uses: errors, paths, and care with credentials and terminals."""
