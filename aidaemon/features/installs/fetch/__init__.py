"""From a source to its files. All but `remote` is imported on first use."""
