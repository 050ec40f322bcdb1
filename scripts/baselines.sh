#!/bin/sh
# Plans results/baselines/ again, and redraws the charts of README.md, docs/findings.md and docs/charts.md.
# Usage: scripts/baselines.sh [CONVCLIFF]
# CONVCLIFF is a built command; without it, one is built. Each cuDNN that is missing is installed.
set -eu

presets="channel-cliff nnunet-3d video-vae vit-patch-3d resnet-50"
cudnn=9.10.2,9.12.0,9.17.1,9.18.1,9.19.0,9.20.0

root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
convcliff=${1:-$scratch/convcliff}
[ $# -gt 0 ] || (cd "$root" && go build -o "$convcliff" ./cmd/convcliff)

# The machine's own Python must not choose the cuDNN.
export CONVCLIFF_PYTHON=none

# All is made aside first, so that a failure leaves the published files as they were.
for preset in $presets; do
	echo "planning $preset" >&2
	"$convcliff" sweep "$preset" --device a100-80gb,h100-80gb --torch 2.10 --cudnn "$cudnn" --install \
		-o "$scratch/$preset.jsonl" >/dev/null
done

a100=device=a100-80gb
"$convcliff" plot "$scratch/channel-cliff.jsonl" --where cudnn=9.10.2 --y peak -o "$scratch/findings-devices.svg" \
	--title "The H100 loses tensor cores at 57 input channels, the A100 at 63"
"$convcliff" compare "$scratch/channel-cliff.jsonl" --by cudnn --where $a100 --where cudnn=9.12,9.17 \
	--chart "$scratch/findings-even-channels.svg" >/dev/null
"$convcliff" compare "$scratch/vit-patch-3d.jsonl" --by cudnn --where $a100 --where cudnn=9.18,9.19 \
	--chart "$scratch/findings-patches.svg" >/dev/null
"$convcliff" plot "$scratch/resnet-50.jsonl" --where $a100 --y workspace -o "$scratch/findings-resnet.svg"
"$convcliff" plot "$scratch/video-vae.jsonl" --where $a100 --where cudnn=9.20 -o "$scratch/findings-vae.svg"
"$convcliff" sweep channel-cliff --torch 1.13 --in-channels 8..128:8 --size 100..400:20x370x250 \
	-o "$scratch/grid" --chart "$scratch/heat-map.svg" >/dev/null
"$convcliff" sweep channel-cliff --chart "$scratch/channel-cliff.svg" >/dev/null

mkdir -p "$root/results/baselines" "$root/docs/images"
cp "$scratch"/*.jsonl "$root/results/baselines/"
cp "$scratch"/*.svg "$root/docs/images/"
