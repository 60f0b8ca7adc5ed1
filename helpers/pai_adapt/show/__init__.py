"""What notebooks show and write: the figure style, blocks, and a report's page and folder."""
