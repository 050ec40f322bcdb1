"""Is put on the path of the traced code's child processes, so that Python runs its `sitecustomize` as each starts."""
