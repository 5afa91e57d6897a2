"""Choosing and calibrating a model: folds, the search, pseudo-labels and thresholds."""
