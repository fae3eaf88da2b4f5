"""Proof that the mock data are unbiased, on open universes whose truth is known."""
