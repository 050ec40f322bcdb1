#!/usr/bin/env bash
# Runs every linter, and the builds that have no cgo.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/env.sh
linters
export PATH=$deps/lint/bin:$PATH
export GOGC=400 # The compiler and the linters then spend less time collecting garbage.

set -x
go mod tidy -diff
go vet ./...
CGO_ENABLED=0 go build ./...
CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build -gcflags='all=-N -l' ./... # Nothing runs it, so it is not optimised.
scripts/apidiff.sh
golangci-lint run --allow-serial-runners
ruff check .
ruff format --check .
# Each of these folders is a program of its own.
for package in $(find internal -name '*.py' -not -path '*/testdata/*' | cut -d/ -f1-3 | sort -u); do
	find "$package" -name '*.py' -not -path '*/testdata/*' -exec mypy --cache-dir=/dev/null {} +
done
mypy --cache-dir=/dev/null python/convcliff python/build_hook.py
