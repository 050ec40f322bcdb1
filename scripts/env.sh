# Sourced by the other scripts: makes conda-forge environments for development.

deps=${CONVCLIFF_TEST_DEPS:-${XDG_CACHE_HOME:-$HOME/.cache}/convcliff-dev}

# environment NAME PACKAGE... makes $deps/NAME, unless it is there with these packages.
environment() {
	local prefix=$deps/$1 tool
	shift
	[ "$(cat "$prefix/.packages" 2>/dev/null)" = "$*" ] && return
	tool=$(command -v micromamba mamba conda | head -n 1) || true
	if [ -z "$tool" ]; then
		echo "Development needs micromamba, mamba or conda on PATH, to install $*." >&2
		exit 1
	fi
	echo "Installing $* in $prefix" >&2
	rm -rf "$prefix"
	"$tool" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
	echo "$*" >"$prefix/.packages"
}

# linters makes $deps/lint.
linters() { environment lint golangci-lint=2.12.2 ruff mypy; }

# wheels NAME REQUIREMENT... adds packages from PyPI to an environment, unless it has these.
wheels() {
	local name=$1
	shift
	environment uv uv
	[ "$(cat "$deps/$name/.wheels" 2>/dev/null)" = "$*" ] && return
	echo "Installing $* in $deps/$name" >&2
	# Where Python may not write bytecode, each test would spend seconds compiling PyTorch again.
	"$deps/uv/bin/uv" pip install --quiet --no-cache --compile-bytecode --python "$deps/$name/bin/python" "$@" >&2
	echo "$*" >"$deps/$name/.wheels"
}
