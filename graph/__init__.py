"""A model's checked Graph, and its rewriting and lowering into operations. It holds no arrays."""
