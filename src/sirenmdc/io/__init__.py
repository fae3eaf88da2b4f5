"""The product's files."""
