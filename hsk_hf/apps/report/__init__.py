"""The report on a file: totals, key phrases, opinions and what is rising."""
