"""Runs a Graph on a back end: the engine, its recorded plans, and their buffers and parameters."""
