"""What a team's repository says about itself, and the agents that work in it."""
