"""One folder for each feature. `aidaemon.app` lists them."""
