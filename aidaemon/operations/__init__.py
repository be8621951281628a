"""What a person can do to skills and facts, and who may. Commands, tools and routes call these."""
