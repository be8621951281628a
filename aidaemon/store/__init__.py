"""All SQL. Each query is a plain function of a connection, run by `Database.read` or `write`."""
