"""What all families of networks share. It needs torch and NumPy alone."""
