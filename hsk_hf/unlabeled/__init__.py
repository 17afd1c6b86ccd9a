"""What can be learned from texts without labels: their groups, and classes from names alone."""
