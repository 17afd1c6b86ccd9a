"""What measure.py measures, a file for each subject."""
