"""Cross-validation of candidate models under a budget."""
