"""A self-hosted assistant that picks the right skills for every message."""
