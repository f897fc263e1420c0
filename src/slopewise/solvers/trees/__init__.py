"""Histogram gradient boosting, with one file for each stage."""
