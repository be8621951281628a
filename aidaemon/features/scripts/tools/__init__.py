"""The tools that run things."""
