"""The families of models, a file or folder each: its settings, cost, trainer and predictor.

Each is imported to find its `Method` and its predictor, so it imports heavy libraries late.
"""
