"""Readers, and the Responses that they make."""
