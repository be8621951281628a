"""Fetching from addresses that a model or a skill chose."""
