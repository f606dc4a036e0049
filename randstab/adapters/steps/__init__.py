"""The steps before a learner, refitted for many samples at once."""
