#!/usr/bin/env bash
# Builds the sdist and repaired wheels into wheelhouse/, then installs and tests each outside the checkout.
# Usage: tools/check_installs.sh [python ...]    (default: every python3.10 to python3.13 that runs)
# It installs what is committed, so commit first.
set -euo pipefail
# shellcheck source=tools/scratch.sh
source "$(dirname "$0")/scratch.sh"

pythons=("$@")
if [ $# -eq 0 ]; then
  for version in 3.10 3.11 3.12 3.13; do
    # PYENV_VERSION lets pyenv's shims answer for each version, and means nothing elsewhere.
    if found=$(PYENV_VERSION=$version "python$version" -c 'import sys; print(sys.executable)' 2>/dev/null); then
      pythons+=("$found")
    fi
  done
fi
oldest=${pythons[0]} newest=${pythons[-1]}

new_environment "$newest" builder build auditwheel patchelf
export PATH="$scratch/builder/bin:$PATH"
git clone -q "$checkout" "$scratch/source"
python -m build --sdist --outdir "$scratch/dist" "$scratch/source" >"$scratch/sdist.log"
sdist=$(echo "$scratch"/dist/*.tar.gz)
mkdir -p "$checkout/wheelhouse"
cp "$sdist" "$checkout/wheelhouse"

wheels=()
for python in "${pythons[@]}"; do
  rm -rf "$scratch/raw" "$scratch/repaired"
  new_environment "$python" wheel pip
  "$scratch/wheel/bin/pip" wheel -q --no-deps --no-cache-dir -w "$scratch/raw" "$sdist"
  auditwheel repair -w "$scratch/repaired" "$scratch"/raw/*.whl
  cp "$scratch"/repaired/*.whl "$checkout/wheelhouse"
  wheel="$checkout/wheelhouse/$(basename "$scratch"/repaired/*.whl)"
  wheels+=("$wheel")
  echo "== $(basename "$wheel"): $(stat -c %s "$wheel") bytes"
  test "$(stat -c %s "$wheel")" -lt 5000000
  install_and_test "$python" "${wheel}[test]"
done

echo "== the oldest NumPy declared"
install_and_test "$oldest" "${wheels[0]}[test]" "numpy==2.0.0"
echo "== the sdist"
install_and_test "$newest" "${sdist}[test]"
echo "== a git URL"
install_and_test "$newest" "fastact[test] @ git+file://$checkout"
exit "$failed"
