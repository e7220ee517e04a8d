"""What training records about the columns of the data."""
