"""Predictors that wrap predictors, and their files."""
