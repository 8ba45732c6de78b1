"""Turns input into blocks of events: bytes → records → raw table → block."""
