"""Runs the user's model or script for a few steps, so that it changes no file and leaves no process behind.

`server` answers convcliff's requests, each by running a `script` or a `target` model. `hooks` tells a `run.Run` of
what they do, and that object holds all the state.

Nothing here knows how the GPU is stood in for, and nothing here imports `convcliff_worker.tracer`.
"""
