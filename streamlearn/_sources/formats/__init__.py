"""How bytes become tables of raw cells."""
