"""Serve the runner's requests."""

import shutil
import signal
import sys
import warnings


def main() -> None:
    # The parent decides when to stop. Slurm signals every process of a job, and that is no crash.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    warnings.simplefilter("ignore")
    from convcliff_worker.layer import server

    shutil.rmtree(sys.argv[1])  # Then nothing is left, however the parent ends.
    server.serve(server.Runner().answer)


main()
