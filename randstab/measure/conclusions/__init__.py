"""Predictions for new rows, and the rows and features that a conclusion rests on."""
