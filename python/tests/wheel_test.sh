#!/usr/bin/env bash
# Builds the wheel, installs it in a new environment outside the checkout, and follows the manual.
# The argument is a Python that has the build's and the tests' packages.
set -euo pipefail

python=$1
root=$(cd "$(dirname "$0")/../.." && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

# An unoptimized build takes half the time.
"$python" -m pip wheel --quiet --no-deps --no-build-isolation --no-index \
  --config-settings cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0 "$root"
"$python" -m venv --system-site-packages env
env/bin/python -m pip install --quiet --no-index quantcheck-*.whl
package=$(echo "$folder"/env/lib/python*/site-packages/quantcheck)
test -f "$package/py.typed" -a -f "$package/_native.pyi"

# Every library that a binary loads must lie in the package, except those of libc and libstdc++.
find "$package" -type f \( -name '*.so' -o -name 'libquantcheck.so.*' -o -perm -u+x \) \
  ! -path '*/dependencies/*' -exec ldd {} + >libraries 2>&1 || true
grep -q "libfmt.* => $package" libraries
if grep ' => ' libraries | grep -vE "=> $package/|lib(c|m|stdc\+\+|gcc_s|resolv)\.so"; then
  echo 'The wheel needs the libraries above from the system.' >&2
  exit 1
fi

env/bin/quantcheck check --kernel builtin/scalar --cases 10
env/bin/python -m pytest -p no:cacheprovider --rootdir . "$root/python/tests/manual_test.py"
