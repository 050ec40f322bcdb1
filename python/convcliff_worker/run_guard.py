"""Serve the self-test's requests to compare the guard with the plain layer, one JSON object a line."""

import json
import warnings


def main() -> None:
    warnings.simplefilter("ignore")
    from convcliff_worker.layer import guard

    with open(3, encoding="utf-8") as requests, open(4, "w", encoding="utf-8") as replies:
        for line in requests:
            try:
                answer = guard.compare(json.loads(line))
            except Exception as error:
                answer = {"error": " ".join(str(error).split()) or type(error).__name__}
            print(json.dumps(answer), file=replies, flush=True)


main()
