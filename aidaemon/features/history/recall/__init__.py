"""Finds the passages of a person's past that bear on a message."""
