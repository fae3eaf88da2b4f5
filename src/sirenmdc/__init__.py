"""Blinded mock data challenges for spectral-siren cosmology."""

__version__ = "0.4.0"
