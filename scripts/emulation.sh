# Sourced by on-windows and on-arm, which need Debian 12 on x86-64, and micromamba.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# debian PACKAGE... installs those that are missing.
debian() {
    dpkg --status "$@" >/dev/null 2>&1 && return
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qqy --no-install-recommends "$@" >/dev/null
}

# foreign_python FOLDER PLATFORM puts that system's own Python there. PLATFORM is conda's name.
foreign_python() {
    micromamba create -qy --root-prefix "$1.cache" --prefix "$1" --platform "$2" \
        --channel conda-forge python=3.12 >/dev/null
    rm -rf "$1.cache"
}

# foreign_wheels FOLDER PLATFORM EXTRA... installs that system's wheels of those extras, and of
# what the tests need. Unlike pip, uv reads a requirement's markers as that system would.
foreign_wheels() {
    local folder=$1 platform=$2 extras=("${@:3}") uv=$root/.venv-test/bin/uv
    [ -x "$uv" ] || "$root/scripts/test" --version >/dev/null
    "$uv" pip install --quiet --target "$folder" --python-platform "$platform" --python-version 3.12 \
        --only-binary :all: --link-mode copy --constraint "$root/constraints.txt" \
        --requirements "$root/pyproject.toml" "${extras[@]/#/--extra=}" \
        hypothesis mpmath pytest pytest-xdist widlparser
}

# is_current FOLDER says whether it was made from today's versions, and otherwise empties it.
wanted=$(cat "$root/pyproject.toml" "$root/constraints.txt" "$0" "${BASH_SOURCE[0]}" | cksum)
is_current() {
    [ "$(cat "$1/installed" 2>/dev/null)" = "$wanted" ] && return
    rm -rf "$1"
    mkdir -p "$1"
    return 1
}
