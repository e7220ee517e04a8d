"""Compression to a budget: pruning, distillation and quantisation-aware training."""
