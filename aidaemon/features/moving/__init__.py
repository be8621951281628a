"""Moving in from another assistant's folder."""
