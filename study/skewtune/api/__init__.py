"""What Python users call, and the commands too."""
