"""File readers, splits and batching."""
