"""Hyperparameter studies for imbalanced classification."""
