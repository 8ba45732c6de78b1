"""What columns and cells mean, whether they come from a file or from Python."""
