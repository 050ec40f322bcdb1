#!/bin/sh
# Draws docs/images/ again: the findings from results/baselines/, and the rest from fresh plans.
# Usage: scripts/charts.sh CONVCLIFF
# CONVCLIFF is a built command. The fresh plans need `convcliff cudnn install 9.10.2` first.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
convcliff=${1:?name a built convcliff}
baselines=$root/results/baselines
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM

# The machine's own Python must not choose the cuDNN.
export CONVCLIFF_PYTHON=none

a100=device=a100-80gb
h100=device=h100-80gb

# All is drawn aside first, so that a failure leaves the published images as they were.
"$convcliff" plot "$baselines/channels-last-3d.jsonl.gz" --where $a100 --kind history --y workspace \
	--title "cuDNN 9.19.0 and 9.27.0 ask for more workspace on the A100, and 9.29.0 gives it back" \
	-o "$scratch/findings-channels-last.svg"
"$convcliff" plot "$baselines/channel-cliff.jsonl.gz" --where cudnn=9.10.2 --y peak -o "$scratch/findings-devices.svg" \
	--title "The H100 loses tensor cores at 57 input channels, the A100 at 63"
"$convcliff" compare "$baselines/channel-cliff.jsonl.gz" --by cudnn --where $a100 --where cudnn=9.12.0,9.13.0 \
	--chart "$scratch/findings-even-channels.svg" >/dev/null
"$convcliff" compare "$baselines/vit-patch-3d.jsonl.gz" --by cudnn --where $a100 --where cudnn=9.18.1,9.19.0 \
	--chart "$scratch/findings-patches.svg" >/dev/null
"$convcliff" compare "$baselines/vit-patch-3d.jsonl.gz" --by cudnn --where $h100 --where cudnn=9.20.0,9.21.0 \
	--chart "$scratch/findings-h100.svg" >/dev/null
"$convcliff" plot "$baselines/video-vae.jsonl.gz" --where $a100 --where cudnn=9.20.0 -o "$scratch/findings-vae.svg"

"$convcliff" sweep channel-cliff --torch 1.13 --in-channels 8..128:8 --size 100..400:20x370x250 \
	-o "$scratch/grid" --chart "$scratch/heat-map.svg" >/dev/null
"$convcliff" sweep channel-cliff --chart "$scratch/channel-cliff.svg" >/dev/null

cp "$scratch"/*.svg "$root/docs/images/"
