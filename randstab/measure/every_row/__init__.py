"""Figures of a learner at this size of table, from many fits that between them use every row."""
