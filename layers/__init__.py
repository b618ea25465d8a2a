"""The Layer contract, the registry, custom layers, and a file for each family of plain layers.

The costs, and the layers for images and for sequences, have a package each.
"""
