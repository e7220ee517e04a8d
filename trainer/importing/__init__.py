"""Models that were fitted by scikit-learn or LightGBM, as integer models or as teachers."""
