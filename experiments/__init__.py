"""Reproductions and coverage runs. Each is a function that `randstab +experiment=NAME` calls."""
