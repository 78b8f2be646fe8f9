"""Collinearity, influence, tests of the assumptions, instrument strength and simulation."""
