"""Conversations from elsewhere, as the start of a past."""
