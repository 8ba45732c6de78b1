"""The compiled part: terms go through steps, become a row, and reach a head."""
