"""Least squares, instrumental variables and ridge."""
