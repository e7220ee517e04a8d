"""The training of each task, one a package."""
