"""What a feature's CLI commands and console pages are written with."""
