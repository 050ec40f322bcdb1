#!/usr/bin/env bash
# Runs every linter, and the builds that have no cgo.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/env.sh
linters
export PATH=$deps/lint/bin:$PATH
export GOGC=400 # The compiler and the linters then spend less time collecting garbage.
# Cached findings name their files, so those of a deleted checkout would lose their nolint comments.
export GOLANGCI_LINT_CACHE=$PWD/bin/lint-cache

set -x
go mod tidy -diff
go vet ./...
CGO_ENABLED=0 go build ./...
CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build -gcflags='all=-N -l' ./... # Nothing runs it, so it is not optimised.
golangci-lint run --allow-serial-runners
ruff check .
ruff format --check .
mypy --cache-dir=/dev/null python/convcliff python/convcliff_worker python/build_hook.py
mypy --cache-dir=/dev/null $(find internal -name '*.py' -not -path '*/testdata/*')
