"""Multicollinearity, missing observations and influential points."""
