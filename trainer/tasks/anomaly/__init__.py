"""Anomaly detection: centroids of the normal rows, and a threshold from held-out ones."""
