"""Picks the skills for a message, and says why."""
