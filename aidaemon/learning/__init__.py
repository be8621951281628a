"""Finds what people do again and again, and makes skills of it."""
