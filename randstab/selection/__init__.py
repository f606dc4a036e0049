"""Choosing among candidate learners, and the criteria to choose by."""
