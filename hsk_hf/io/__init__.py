"""Users' tables in, and answers out."""
