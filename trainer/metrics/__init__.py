"""Metrics: a `Metric` for each kind of cost, and `Scores`, which sums them over batches."""
