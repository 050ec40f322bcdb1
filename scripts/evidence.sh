#!/usr/bin/env bash
# Turns the log of internal/testkit/realgpu's tests into the table of docs/evidence.md.
set -euo pipefail
log=$(cat)
grep -q '^ok' <<<"$log" || { echo "$log" >&2; exit 1; }
echo '| What ran | Card | Rows | Exact to the byte | Median error | Worst error |'
echo '|---|---|--:|--:|--:|--:|'
grep -o '| .* |$' <<<"$log" | sort
