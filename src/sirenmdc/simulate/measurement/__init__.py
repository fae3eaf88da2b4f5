"""The measurement models that `pe.model` chooses between, and the interface that they share."""
