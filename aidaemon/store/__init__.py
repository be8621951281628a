"""All SQL, and the files in the state folder.

Each query is a plain function of a connection, run by `Database.read` or `write`. A CROSS JOIN is
an inner join whose order SQLite may not change.
"""
