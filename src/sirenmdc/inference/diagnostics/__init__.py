"""The tests of a finished fit, none of which needs the truth."""
