"""The Layer contract, the registry, and one file for each family of layers."""
