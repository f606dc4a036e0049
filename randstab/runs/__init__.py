"""Stored runs and sweeps as results, and calls that keep their unfinished work."""
