"""The layers of models for tables: embeddings of numbers, and ensembles within one graph."""
