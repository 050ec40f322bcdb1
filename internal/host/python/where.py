"""Print a mark, the prefix, PyTorch's folder and the import path, each ended by a zero byte."""

import sys


def main() -> None:
    # The working folder could shadow the imports below, and is no part of the environment.
    sys.path[:] = [folder for folder in sys.path if folder]
    import os

    torch = ""
    for finder in sys.meta_path:  # Editable installs have finders of their own.
        spec = finder.find_spec("torch", None) if hasattr(finder, "find_spec") else None
        if spec is not None:
            torch = os.path.dirname(spec.origin or "")
            break
    fields = ["", "convcliff", sys.prefix, torch, *map(os.path.abspath, sys.path), ""]
    sys.stdout.buffer.write(os.fsencode("\0".join(fields)))


main()
