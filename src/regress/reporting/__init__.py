"""Summaries, model comparisons and plots."""
