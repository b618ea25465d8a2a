"""Which rows of the training data are held out for validation: by row, by time or by group."""
