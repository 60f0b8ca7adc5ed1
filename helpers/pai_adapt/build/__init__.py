"""Execute notebooks, publish the book, and regenerate the stored results."""
