"""What removing or replacing rows does to a model."""
