"""Recordings as windows: segmentation, candidate signal features, and their selection."""
