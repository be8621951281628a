"""Skill files, where they are found, and the library that changes them."""
