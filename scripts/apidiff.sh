#!/usr/bin/env bash
# Fails if a public package no longer has all that a release gave it.
# With a release's name, it records today's packages as that release instead.
set -euo pipefail
cd "$(dirname "$0")/.."

broken=
for package in bench conv cudnn plots results sweeps; do
	if [ $# = 1 ]; then
		mkdir -p ".ci/released/$1"
		GOFLAGS=-trimpath go tool apidiff -w ".ci/released/$1/$package.api" "./$package"
		continue
	fi
	for released in .ci/released/*/"$package.api"; do
		changes=$(go tool apidiff -incompatible "$released" "./$package")
		[ -z "$changes" ] || broken+="$released:"$'\n'"$changes"$'\n'
	done
done
printf %s "$broken"
[ -z "$broken" ]
