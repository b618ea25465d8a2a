"""Arithmetic on arrays: one interface, a plain NumPy reference, and a fast CPU back end."""
