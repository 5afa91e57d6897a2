"""File formats. Each cuts a file into pieces, and parses a piece into the fields asked for."""
