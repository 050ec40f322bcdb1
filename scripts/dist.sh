#!/usr/bin/env bash
# Makes an archive and a wheel in dist/, whose program is linked against an old glibc for clusters,
# and checks that each runs the main job outside the checkout.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/env.sh
glibc=2.17
environment dist gcc_linux-64 "sysroot_linux-64=$glibc" patchelf
get_uv
environment python python=3.8 # The oldest that the wheel is for.
python=$deps/python/bin/python
tools=$deps/dist/bin/x86_64-conda-linux-gnu

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
CC=$tools-gcc go generate ./internal/engine/rehearse # With this, a rehearsal needs no compiler.
CGO_ENABLED=1 CC=$tools-gcc go build -trimpath -ldflags '-s -w' -o "$work/convcliff" ./cmd/convcliff
# conda's compiler puts its own folder on the binary's search path.
"$deps/dist/bin/patchelf" --remove-rpath "$work/convcliff"
needed=$("$tools-objdump" -T "$work/convcliff" internal/engine/rehearse/built/*.so | grep -o 'GLIBC_[0-9.]*' | cut -d_ -f2 | sort -V | tail -n 1)
if [ "$(printf '%s\n' "$needed" "$glibc" | sort -V | tail -n 1)" != "$glibc" ]; then
	echo "The binary needs glibc $needed, which is newer than $glibc." >&2
	exit 1
fi

version=$("$work/convcliff" --version | cut -d' ' -f3)
name=convcliff-$version-linux-amd64
mkdir -p "$work/$name" dist
mv "$work/convcliff" "$work/$name"
cp -r README.md CHANGELOG.md CONTRIBUTING.md LICENSE docs "$work/$name"
scripts/licenses.sh "$work/$name/licenses"
tar -C "$work" --owner=0 --group=0 -czf "dist/$name.tar.gz" "$name"

mkdir "$work/elsewhere"
tar -C "$work/elsewhere" -xzf "dist/$name.tar.gz"
(cd "$work/elsewhere" && "$name/convcliff" sweep channel-cliff --install -o cliff.jsonl --chart cliff.png >table.txt && grep -q '5.99 GiB workspace' table.txt)

uv=$deps/uv/bin/uv
platform=manylinux_${glibc/./_}_x86_64
wheel=dist/convcliff-$version-py3-none-$platform.whl
CONVCLIFF_WHEEL_PROGRAM=$work/$name/convcliff CONVCLIFF_WHEEL_PLATFORM=$platform "$uv" build --quiet --wheel --python "$python"
"$uv" venv --quiet --python "$python" "$work/venv"
"$uv" pip install --quiet --python "$work/venv" "$wheel"
main_job='import convcliff; print(convcliff.sweep("channel-cliff"))'
(cd "$work/elsewhere" && PATH=$work/venv/bin python -c "$main_job" >table.txt && grep -q '5.99 GiB workspace' table.txt)
echo "dist/$name.tar.gz and $wheel run on glibc $glibc and later"
