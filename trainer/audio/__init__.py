"""Clips of sound as rows: segmentation, augmentation, and the choice of a front end."""
