"""What the convcliff command runs in the user's Python. The command carries it; the wheel does not install it.

- `run_model` starts `runner`, which runs a model or a script under `tracer` (no memory) or `rehearsal` (real PyTorch).
- `run_layer` starts `layer`, which runs and times one convolution.
- `common` holds what those share.
"""
