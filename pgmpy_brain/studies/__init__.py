"""From files to a saved analysis: what each command does."""
