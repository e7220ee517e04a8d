"""Post-training quantisation of fitted floating-point models."""
