"""Builds the view that `decide` looks at: which jobs ran, and what was measured of them."""
