"""Serve the self-test's requests to compare the guard with the plain layer, one JSON object a line."""

import warnings


def main() -> None:
    warnings.simplefilter("ignore")
    from convcliff_worker.layer import guard, server

    server.serve(guard.compare)


main()
