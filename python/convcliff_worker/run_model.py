"""Starts the tracer, or with CONVCLIFF_IN_PYTORCH a real run, if this Python can run it. It must parse on any Python 3.

Its argument is the folder to write in, which is deleted at the end.
"""

import gc
import importlib
import json
import os
import re
import sys


def refuse(text: str) -> None:
    os.write(4, (json.dumps([{"type": "end", "error": {"text": text}}]) + "\n").encode())
    sys.exit(0)


def main() -> None:
    if tuple(sys.version_info) < (3, 8):
        refuse(sys.executable + " is older than Python 3.8, which tracing needs; name another with --python")
    gc.disable()  # Imports make little garbage, and looking for it takes a sixth of their time. `serve` turns it on.
    try:
        version = importlib.import_module("torch").__version__
    except Exception as error:
        advice = "; activate the model's environment, or name its Python with --python"
        refuse(sys.executable + " cannot import PyTorch (" + str(error) + ")" + advice)
    if [int(number) for number in re.findall(r"\d+", version)[:2]] < [1, 13]:
        advice = "; trace with a newer one, and give this one's rules with --torch"
        refuse("PyTorch " + version + " is older than 1.13, which tracing needs" + advice)
    is_real = bool(os.environ.pop("CONVCLIFF_IN_PYTORCH", ""))
    startup = importlib.import_module("convcliff_worker." + ("rehearsal" if is_real else "tracer") + ".startup")
    importlib.import_module("convcliff_worker.runner.server").serve(startup.start, loads_once=not is_real)


if __name__ == "__main__":
    main()
