"""The version of Oarlock."""

__version__ = "0.1.0"
