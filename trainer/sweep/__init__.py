"""Sweeps: a run for each point of a grid of settings, shared among the ranks, and their ranking."""
