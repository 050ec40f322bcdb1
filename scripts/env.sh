# Sourced by the other scripts: makes environments for development.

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

# get_uv makes $deps/uv, with nothing but Python. uv links the files that several cuDNNs share, where pip copies them.
get_uv() {
	[ -e "$deps/uv/.packages" ] && return
	python3 -m pip install --quiet --disable-pip-version-check --upgrade --target "$deps/uv" uv >&2
	echo uv >"$deps/uv/.packages"
}

# linters makes $deps/lint.
linters() { environment lint golangci-lint=2.12.2 ruff mypy; }

# wheels NAME REQUIREMENT... adds packages from PyPI to an environment, unless it has these.
wheels() {
	local name=$1
	shift
	get_uv
	[ "$(cat "$deps/$name/.wheels" 2>/dev/null)" = "$*" ] && return
	echo "Installing $* in $deps/$name" >&2
	"$deps/uv/bin/uv" pip install --quiet --no-cache --python "$deps/$name/bin/python" "$@" >&2
	# uv writes no bytecode. Where Python may not either, each test would spend seconds compiling these again.
	local modules='torch, torch._dynamo, torch._inductor.compile_fx'
	[[ " $* " != *" monai "* ]] || modules+=', monai'
	env -u PYTHONDONTWRITEBYTECODE "$deps/$name/bin/python" -W ignore -c "import $modules"
	echo "$*" >"$deps/$name/.wheels"
}
