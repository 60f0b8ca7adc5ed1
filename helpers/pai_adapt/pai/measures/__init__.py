"""What is computed from held-out predictions."""
