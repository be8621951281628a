"""From a TOML file and the environment to frozen, validated settings."""
