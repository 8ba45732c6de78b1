"""Where bytes come from, and how far they have been read."""
