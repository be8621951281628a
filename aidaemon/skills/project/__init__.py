"""What a repository says about itself, as far as its skills depend on it."""
