"""Runs the user's model or script so that it changes no file and leaves no process behind.

Nothing here knows how the GPU is stood in for, and nothing here imports `convcliff_tracer`.
"""
