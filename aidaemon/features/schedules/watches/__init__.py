"""Schedules that run only when a page, a feed or a script's output has changed."""
