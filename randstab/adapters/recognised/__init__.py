"""scikit-learn estimators that one of our own learners can stand in for."""
