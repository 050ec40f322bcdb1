#!/usr/bin/env bash
# Makes dist/convcliff-VERSION-linux-amd64.tar.gz, linked against an old glibc for clusters,
# and checks that its binary runs the main job outside the checkout.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/env.sh
glibc=2.17
environment dist gcc_linux-64 "sysroot_linux-64=$glibc" patchelf
tools=$deps/dist/bin/x86_64-conda-linux-gnu

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
CGO_ENABLED=1 CC=$tools-gcc go build -trimpath -ldflags '-s -w' -o "$work/convcliff" ./cmd/convcliff
# conda's compiler puts its own folder on the binary's search path.
"$deps/dist/bin/patchelf" --remove-rpath "$work/convcliff"
needed=$("$tools-objdump" -T "$work/convcliff" | grep -o 'GLIBC_[0-9.]*' | cut -d_ -f2 | sort -V | tail -n 1)
if [ "$(printf '%s\n' "$needed" "$glibc" | sort -V | tail -n 1)" != "$glibc" ]; then
	echo "The binary needs glibc $needed, which is newer than $glibc." >&2
	exit 1
fi

name=convcliff-$("$work/convcliff" --version | cut -d' ' -f3)-linux-amd64
mkdir -p "$work/$name/licenses" dist
mv "$work/convcliff" "$work/$name"
cp -r README.md LICENSE docs "$work/$name"
go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/convcliff | sort -u | while read -r module dir; do
	find "$dir" -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -name ftl.txt -o -path '*/gofont/ttfs/README' \) -exec cat {} + >"$work/$name/licenses/${module//\//_}.txt"
done
cp "$(go env GOROOT)/LICENSE" "$work/$name/licenses/go.txt"
tar -C "$work" --owner=0 --group=0 -czf "dist/$name.tar.gz" "$name"

mkdir "$work/elsewhere"
tar -C "$work/elsewhere" -xzf "dist/$name.tar.gz"
(cd "$work/elsewhere" && "$name/convcliff" sweep channel-cliff --install -o cliff.jsonl --chart cliff.png >table.txt && grep -q '5.99 GiB workspace' table.txt)
echo "dist/$name.tar.gz runs on glibc $glibc and later"
