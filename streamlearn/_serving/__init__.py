"""The HTTP server: a door to a run, where nothing acknowledged is lost."""
