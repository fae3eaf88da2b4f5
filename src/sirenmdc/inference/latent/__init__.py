"""The `latent` method: each event's masses and distance are sampled with the hyperparameters."""
