"""Predictions, marginal effects and turning points."""
