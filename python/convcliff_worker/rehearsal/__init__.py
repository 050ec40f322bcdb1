"""Runs the user's code in their own CUDA PyTorch, on a GPU or on the stand-in for one, and tells what it allocated.

Nothing stands between the code and PyTorch's operators: a dispatch mode would change which paths they take. PyTorch's
own profiler and memory history watch in its place.

- `startup` installs a recording, for `convcliff_worker.runner` to run each request under;
- `recording` holds the state, and marks in the profile what the runner's hooks see;
- `profile` reads the profile and the history as one list;
- `events` turns that list into the tracer's events, and `convolution` describes the convolutions among them;
- `compiling` keeps the hooks out of `torch.compile`'s sight.
"""
