"""Results on disk: JSON and tables, never pickles."""
