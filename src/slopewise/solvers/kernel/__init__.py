"""Kernel machines, as linear problems on the features that a set of centres spans."""
