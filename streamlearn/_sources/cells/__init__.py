"""What columns and cells mean, whichever format or door they came through."""
