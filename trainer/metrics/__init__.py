"""The cost and the metrics of many batches together."""
