"""What a network will measure, from the scores of simulated events, with no sampler."""
