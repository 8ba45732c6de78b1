"""The HTTP server: a run whose events come in requests, and which loses none that it accepts."""
