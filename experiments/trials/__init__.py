"""The problems and repeats of the coverage experiment."""
