"""Drawing a secret universe, keeping it secret, and opening it again."""
