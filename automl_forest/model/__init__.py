"""What a fit leaves behind: its result, its file and its report."""
