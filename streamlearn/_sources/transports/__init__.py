"""The transports, which supply bytes and record how far they have been read."""
