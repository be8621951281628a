"""Ranks all skills for a message, by its words and by its meaning."""
