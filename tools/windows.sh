#!/usr/bin/env bash
# Runs Windows' own Python under Wine, with these arguments: tools/windows.sh -m oarlock train lenet
# The first call builds that Python in build/windows, with the wheels that pip would take on Windows.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
build=$root/build/windows
version=3.11

require() {
    command -v "$1" > /dev/null && return
    echo "error: this needs $1. $2" >&2
    exit 2
}

make_python() {
    [ -e "$build/python/python.exe" ] && return
    require micromamba "It fetches Windows' Python from conda-forge. Install it first."
    micromamba create --yes --quiet --platform win-64 --prefix "$build/python" \
        --channel conda-forge "python=$version"
}

# pip would pick the requirements by the system that it runs on. uv can pick them for another.
install_wheels() {
    "${PYTHON:-python3}" -m venv "$build/uv"
    "$build/uv/bin/pip" install --quiet uv
    packages=$build/python/Lib/site-packages
    "$build/uv/bin/uv" pip install --quiet --python "$build/uv/bin/python" --target "$packages" \
        --python-platform windows --python-version $version \
        --requirements "$root/setup.cfg" --extra dev
    ln -sfn "$root" "$packages/oarlock"
}

# Wheels that are written in Rust take random bytes from a library that Wine 8 lacks.
add_random_library() {
    library=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
    [ -e "$library" ] && return
    require ld "It is in the package binutils."
    printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' > "$build/random.def"
    ld -m i386pep --shared --entry 0 -o "$library" "$build/random.def"
}

require wine "On Debian or Ubuntu: apt install wine wine64"
export WINEPREFIX=$build/wine WINEDEBUG=-all
# No .NET, browser or debugger; and Microsoft's C library, as on Windows, in place of Wine's.
export WINEDLLOVERRIDES="mscoree,mshtml=;winedbg.exe=d;winemenubuilder.exe=d;ucrtbase=n"
unset PYTHONPATH

if [ ! "$build/.ready" -nt "$root/setup.cfg" ]; then
    mkdir -p "$build"
    make_python
    install_wheels
    WINEDLLOVERRIDES=${WINEDLLOVERRIDES%;*} wine winecfg -v win10
    add_random_library
    touch "$build/.ready"
fi
export PYTHONPYCACHEPREFIX=Z:$build/bytecode OARLOCK_CACHE_DIR=Z:$build/cache
# Through pipes, since under Wine 8 Python cannot start with some files as its output.
{ wine "$build/python/python.exe" "$@" 2>&1 >&3 | cat >&2; } 3>&1 | cat
