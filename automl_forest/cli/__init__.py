"""The commands, the table files that they read and write, and competitions."""
