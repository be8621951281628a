"""A job's only way out: it lets approved hosts through, and fills in secrets on the way."""
