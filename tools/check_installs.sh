#!/usr/bin/env bash
# Builds the sdist and repaired wheels into wheelhouse/, then installs and tests each outside the checkout.
# Usage: tools/check_installs.sh [VERSION ...]    (default: 3.14 and 3.15, from conda-forge; needs micromamba)
# It installs what is committed, so commit first.
set -euo pipefail
# shellcheck source=tools/scratch.sh
source "$(dirname "$0")/scratch.sh"

[ $# -gt 0 ] || set -- 3.15 3.14
for version in "$@"; do
  conda_environment "$scratch/python$version" "$(conda_python "$version")"
done
mapfile -t ordered < <(printf '%s\n' "$@" | sort -V)
oldest="$scratch/python${ordered[0]}/bin/python" newest="$scratch/python${ordered[-1]}/bin/python"

new_environment "$newest" builder build auditwheel patchelf
export PATH="$scratch/builder/bin:$PATH"
git clone -q "$checkout" "$scratch/source"
python -m build --sdist --outdir "$scratch/dist" "$scratch/source" >"$scratch/sdist.log"
sdist=$(echo "$scratch"/dist/*.tar.gz)
mkdir -p "$checkout/wheelhouse"
cp "$sdist" "$checkout/wheelhouse"

for version in "$@"; do
  python="$scratch/python$version/bin/python"
  rm -rf "$scratch/raw" "$scratch/repaired"
  new_environment "$python" wheel pip
  "$scratch/wheel/bin/pip" wheel -q --no-deps --no-cache-dir -w "$scratch/raw" "$sdist"
  auditwheel repair -w "$scratch/repaired" "$scratch"/raw/*.whl
  cp "$scratch"/repaired/*.whl "$checkout/wheelhouse"
  wheel="$checkout/wheelhouse/$(basename "$scratch"/repaired/*.whl)"
  check_size "$wheel"
  install_and_test "$python" "${wheel}[test]"
done

echo "== the sdist, with Numba and polars"
install_and_test "$newest" "${sdist}[test,numba]" polars
echo "== a git URL, with the oldest Python and NumPy"
install_and_test "$oldest" "fastact[test] @ git+file://$checkout" "numpy==2.5.0"
exit "$failed"
