"""The Python and Node packages that jobs use, and how they get there."""
