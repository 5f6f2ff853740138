"""The release, which the layers record without importing the package's root."""

__version__ = "0.1.0"
