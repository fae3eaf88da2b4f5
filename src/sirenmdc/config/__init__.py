"""A challenge's settings."""
