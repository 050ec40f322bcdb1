#!/bin/sh
# Plans results/baselines/ again with every known cuDNN from 9.8 on, then redraws the docs' charts.
# Usage: scripts/baselines.sh [CONVCLIFF]
# CONVCLIFF is a built command; without it, one is built.
#
# Each cuDNN is installed, asked and deleted in turn, so this needs 6 GB of disk, and downloads tens of GB.
# --install fetches 9.12 beside 9.8 to 9.11, for the plans that they lose.
# To be able to stop and go on, name a folder in BASELINES_WORK: a release that is planned there is not planned again.
set -eu

presets="channel-cliff channels-last-3d nnunet-3d video-vae vit-patch-3d resnet-50"

root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM
work=${BASELINES_WORK:-$scratch/planned}
convcliff=${1:-$scratch/convcliff}
[ $# -gt 0 ] || (cd "$root" && go build -o "$convcliff" ./cmd/convcliff)

# The machine's own Python must not choose the cuDNN.
export CONVCLIFF_PYTHON=none

# plan fills a release's folder, which appears whole or not at all.
# The installers get no lasting cache, or they would keep a copy of every release.
plan() (
	export CONVCLIFF_CACHE="$scratch/cache" CONDA_PKGS_DIRS="$scratch/cache/conda" PIP_NO_CACHE_DIR=1 UV_NO_CACHE=1
	rm -rf "$scratch/cache" "$scratch/records"
	mkdir "$scratch/records"
	for preset in $presets; do
		"$convcliff" sweep "$preset" --device a100-80gb,h100-80gb --torch 2.10 --cudnn "$1" --install \
			-o "$scratch/records/$preset.jsonl" >/dev/null || exit
	done
	mv "$scratch/records" "$work/$1"
)

releases=$(sed -n '/^var releases/,$p' "$root/internal/version/cudnn.go" | grep -oE '[0-9]+(\.[0-9]+){2}' |
	sed -n '/^9\.8\.0$/,$p')
: "${releases:?none were found in internal/version/cudnn.go}"
mkdir -p "$work"
failed=
for release in $releases; do
	[ -d "$work/$release" ] || plan "$release" || failed="$failed $release"
done
if [ -n "$failed" ]; then
	echo "baselines.sh: nothing was published, since these could not plan:$failed" >&2
	exit 1
fi

for preset in $presets; do
	for release in $releases; do
		cat "$work/$release/$preset.jsonl"
	done | gzip -9 -n >"$root/results/baselines/$preset.jsonl.gz"
done

"$convcliff" cudnn install 9.10.2
"$root/scripts/charts.sh" "$convcliff"
