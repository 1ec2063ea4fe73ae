"""Networks, and the ways to train them. All of it needs torch and NumPy alone."""
