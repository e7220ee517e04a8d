"""Splits of a training set that share no row, group or stretch of time."""
