"""Stability, influence and resampling: designs and reducers for the refit engine."""
