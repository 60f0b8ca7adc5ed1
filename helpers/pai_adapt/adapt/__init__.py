"""Risk prediction: ADAPT curves and their companions."""
