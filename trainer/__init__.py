"""Training, testing and gradient checks, and the files that a run leaves."""
