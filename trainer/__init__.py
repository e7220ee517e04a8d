"""Datasets, estimators, model search, shrinking and quantising."""
