"""Looking after estimators that follow scikit-learn's interface."""
