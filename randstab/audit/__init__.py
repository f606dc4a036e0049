"""The audit: a table of steps over the questions, and their verdicts."""
