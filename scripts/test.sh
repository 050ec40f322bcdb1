#!/usr/bin/env bash
# Runs the tests that need only Go, gcc and four cuDNNs. With "all", it then runs those that were left over.
set -euo pipefail
cd "$(dirname "$0")/.."
export CONVCLIFF_TEST_STRICT=1

left=$(mktemp)
trap 'rm -f "$left"' EXIT
status=0
CONVCLIFF_TEST_LEFT_OVER=$left go test -count 1 -timeout 45m ./... || status=$?
if [ "${1-}" != all ]; then
	echo "$(wc -l <"$left") tests need PyTorch, a browser or more; \`make test-all\` runs those too."
	exit "$status"
fi
mapfile -t packages < <(cut -f 1 "$left" | sort -u)
go test -count 1 -timeout 45m -run "$(cut -f 2 "$left" | sort -u | paste -sd '|')" "${packages[@]}" || status=$?
exit "$status"
