"""Runs a program where it can do no harm."""
