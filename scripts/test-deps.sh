#!/usr/bin/env bash
# Installs what the tests need, where internal/testkit/testenv looks for it.
# Usage: test-deps.sh CONVCLIFF [all]. Without "all" it installs only four cuDNNs, and needs only Python.
set -euo pipefail
. "$(dirname "$0")/env.sh"

# Each build is named, since tests print its version.
get_uv
PATH=$PATH:$deps/uv/bin
xargs "$1" cudnn install --cuda 12 <"$(dirname "$0")"/../internal/testkit/testenv/cudnns.txt >/dev/null
[ "${2-}" = all ] || exit 0

"$1" cudnn install --cuda 12 8.9.7 9.24.1 >/dev/null
"$1" cudnn install --cuda 13 9.28.1 >/dev/null # what the newest PyTorch ships
shopt -s nullglob
for card in "$(dirname "$0")"/../internal/testkit/cardfigures/testdata/*.json; do # DEVICE_CUDNN.json
	"$1" cudnn install "$(basename "${card##*_}" .json)" >/dev/null
done
shopt -u nullglob

headers=(cuda-cudart-dev cuda-driver-dev cuda-crt-dev_linux-64 cuda-nvml-dev)
environment headers-cuda12 libcudnn-dev=9.10.2.21 "${headers[@]}" 'cuda-version=12.*'
environment headers-cuda13 libcudnn-dev=9.20.0.48 "${headers[@]}" 'cuda-version=13.*'
environment torch-1.13 pytorch-cpu=1.13.1 'numpy<2'
environment torch-2.10 pytorch-cpu=2.10.0 torchvision python=3.12 pip
wheels torch-2.10 torch==2.10.0 monai transformers diffusers lightning einops pandas nbclient ipykernel accelerate pytorch-ignite
environment torch-trainers pytorch-cpu=2.10.0 torchvision python=3.12
wheels torch-trainers torch==2.10.0 ultralytics-opencv-headless nnunetv2 timm
environment torch-cuda-2.10 python=3.12
wheels torch-cuda-2.10 torch==2.10.0 torchvision monai diffusers einops
environment torch-2.16 python=3.12
wheels torch-2.16 torch==2.16.0 numpy diffusers

packages=()
command -v chromium >/dev/null || command -v chromium-browser >/dev/null || command -v google-chrome >/dev/null || packages+=(chromium)
PATH=$PATH:/usr/sbin command -v slurmctld >/dev/null || packages+=(slurm-wlm)
PATH=$PATH:/usr/sbin command -v munged >/dev/null || packages+=(munge)
if [ ${#packages[@]} -gt 0 ]; then
	if ! command -v apt-get >/dev/null; then
		echo "Install these with your system's package manager: ${packages[*]}" >&2
		exit 1
	fi
	root=()
	[ "$(id -u)" = 0 ] || root=(sudo)
	echo "Installing ${packages[*]}" >&2
	"${root[@]}" apt-get update -qq
	"${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${packages[@]}" >/dev/null
fi
