"""The training side of the image stage."""
