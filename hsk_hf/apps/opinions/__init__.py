"""What people praise, blame and ask for: clauses, their polarity, aspects and stories."""
