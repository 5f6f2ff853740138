"""The release, which the layers record without importing the package's root."""

__version__ = "0.3.0.dev0"
