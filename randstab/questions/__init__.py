"""One file for each question: its function, its typed answer, and that answer's report."""
