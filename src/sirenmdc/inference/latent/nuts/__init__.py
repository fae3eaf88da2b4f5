"""`latent` as the study samples it: NUTS moves the hyperparameters and every event's values."""
