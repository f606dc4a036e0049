"""The audit: one module a question."""
