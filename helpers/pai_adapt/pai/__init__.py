"""Treatment selection with the Personalized Advantage Index."""
