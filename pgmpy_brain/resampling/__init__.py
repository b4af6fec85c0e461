"""Subjects drawn again: shuffled for a test, dealt into folds, or resampled."""
