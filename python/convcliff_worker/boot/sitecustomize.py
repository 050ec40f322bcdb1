"""Hands a Python that the traced code has started to `run_child`. It must parse on any Python 3."""

import importlib
import os
import sys


def main() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [path for path in sys.path if os.path.abspath(path) != here]
    ours = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)  # The user's own, which this one hides.
    except ImportError:
        sys.modules[__name__] = ours
    if os.environ.get("CONVCLIFF_RUN") and tuple(sys.version_info) >= (3, 8):
        code = os.path.dirname(os.path.dirname(here))
        sys.path.insert(0, code)
        child = importlib.import_module("convcliff_worker.run_child")
        sys.path.remove(code)
        child.on_start()


main()
