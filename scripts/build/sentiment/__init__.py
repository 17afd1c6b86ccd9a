"""The rows that the sentiment model learns: whole reviews, their clauses, and generated ones."""
