"""Which bounds apply to a fitted learner, and the doubts about each: one module a family."""
