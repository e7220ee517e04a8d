"""Frozen readers of earlier format versions, one a module."""
