"""Load the runner's modules from the first request, so that no file is written, and serve."""

import sys


def main() -> None:
    # A torch.py in the working folder must not shadow PyTorch.
    sys.path[:] = [folder for folder in sys.path if folder]
    import json
    import signal
    import types

    # The parent decides when to stop. Slurm signals every process of a job, and that is no crash.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with open(3, encoding="utf-8") as requests, open(4, "w", encoding="utf-8") as replies:
        for name, source in json.loads(requests.readline()):
            module = sys.modules[name] = types.ModuleType(name)
            exec(compile(source, name + ".py", "exec"), module.__dict__)
        module.serve(requests, replies)


main()
