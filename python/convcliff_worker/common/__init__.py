"""Helpers that more than one of the workers use."""
