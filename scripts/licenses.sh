#!/usr/bin/env bash
# Writes the licences of Go and of each module that the program holds. Usage: licenses.sh FOLDER
set -euo pipefail
mkdir -p "$1"
folder=$(cd "$1" && pwd)
cd "$(dirname "$0")/.."

go list -buildvcs=false -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/convcliff | sort -u | while read -r module dir; do
	find "$dir" -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -name ftl.txt -o -path '*/gofont/ttfs/README' \) -exec cat {} + >"$folder/${module//\//_}.txt"
done
# Distributions keep Go's licence elsewhere. Its own modules have the same text.
cat "$(go env GOROOT)/LICENSE" >"$folder/go.txt" 2>/dev/null || cp "$folder/golang.org_x_sys.txt" "$folder/go.txt"
