"""The formats, which turn bytes into tables of raw cells."""
