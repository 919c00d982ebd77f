# Sourced by the other scripts. `environment FOLDER EXTRAS` makes a virtual environment with the
# versions of constraints.txt, installs this checkout in it, and puts it first on the PATH.
environment() {
    cd "$(dirname "${BASH_SOURCE[0]}")/.."
    [ -x "$1/bin/pip" ] || "${PYTHON:-python3}" -m venv "$1"
    local wanted
    wanted=$(cat pyproject.toml constraints.txt | cksum)
    if [ "$(cat "$1/installed" 2>/dev/null)" != "$wanted" ]; then
        "$1/bin/pip" install --quiet --constraint constraints.txt --editable ".[$2]"
        echo "$wanted" >"$1/installed"
    fi
    PATH="$PWD/$1/bin:$PATH"
}
