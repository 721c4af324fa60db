"""Feature stages for ordinary tables: encodings, arithmetic, text and target transforms."""
