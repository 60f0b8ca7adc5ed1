"""Risk-of-bias reviews with PROBAST."""
