"""Posteriors from the strain: each event's noisy data, their likelihood, and its sampler.

The secret half is `signal`, `reference` and `reduction`. It turns a source into a few numbers for
each interferometer. The rest is public, and turns those numbers into posterior samples.
"""
