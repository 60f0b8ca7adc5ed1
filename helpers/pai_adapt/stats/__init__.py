"""Intervals, regressions, survival curves and folds, for treatment rules and risk models alike."""
