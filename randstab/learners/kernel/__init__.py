"""Kernel machines: the SVM, the SVR, Crammer and Singer's, and kernel ridge."""
