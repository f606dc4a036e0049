"""Predictions against labels: scores, their intervals, and labels in doubt."""
