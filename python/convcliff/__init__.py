"""Finds the memory cliffs of convolutions with no GPU, and steps around them."""

from ._switch import Guard, guard

__all__ = ["Guard", "guard"]
