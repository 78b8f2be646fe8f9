"""Named estimates, and the one t test and Wald test that serve them all."""
