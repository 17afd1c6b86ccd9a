"""The report on a file: its totals, what people praise, blame and ask for, and what is new."""
