"""Which rows of the training data are held out for validation."""
