"""Input quantisers that read a front end's integer features, for which no core has assembly."""

from benchmarks.size_samples.window import generate_model

__all__ = ["generate_model"]
