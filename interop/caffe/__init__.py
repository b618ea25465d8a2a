"""Caffe: its nets in both syntaxes, its weights and its solver."""
