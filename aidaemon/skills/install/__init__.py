"""Skills from elsewhere: fetched, staged, reviewed, put in place and pinned."""
