"""Runs and times one convolution in PyTorch: `server` reads a case, `layer` builds it, and `devices` measures it."""
