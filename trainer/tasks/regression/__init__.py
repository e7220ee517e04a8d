"""Training for regression."""
