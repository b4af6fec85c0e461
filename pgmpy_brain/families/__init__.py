"""One file for each kind of outcome: its score, effects, predictions and residuals."""
