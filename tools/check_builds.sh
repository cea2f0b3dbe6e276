#!/usr/bin/env bash
# Builds what is committed in other ways, and tests each build outside the checkout.
# Usage: tools/check_builds.sh clang|no-openmp|sanitizers|free-threaded|old-openmp ...
# Needs Debian's clang and libomp-dev for clang, and micromamba for the last two.
set -euo pipefail
# shellcheck source=tools/scratch.sh
source "$(dirname "$0")/scratch.sh"
package="fastact[test] @ git+file://$checkout"
export PIP_NO_CACHE_DIR=1

clang() {
  CC=clang CXX=clang++ install_and_test python3 "$package"
}

no-openmp() {
  # This build also does without the compiler's vector types, as MSVC must.
  FASTACT_OPENMP=0 CPPFLAGS=-DFASTACT_STANDARD_CXX install_and_test python3 "$package"
}

sanitizers() {
  local flags="-fsanitize=address,undefined -fno-sanitize-recover=all"
  # Instrumenting every forced-inline copy of a primitive would take half an hour to compile.
  CPPFLAGS="$flags -Dalways_inline=unused -fno-sanitize-address-use-after-scope" LDFLAGS=$flags new_environment python3 user "$package"
  # Python never frees everything at exit; tests/test_memory.py looks for leaks instead.
  LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" \
    ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc \
    "$scratch/user/bin/python" -m pytest -q -n auto --dist loadfile -p no:benchmark --tb=short --capture=sys | grep -v '%\]$'
}

free-threaded() {
  conda_environment "$scratch/conda" "$(conda_python 3.14t)"
  install_and_test "$scratch/conda/bin/python" "$package"
}

old-openmp() {
  conda_environment "$scratch/gomp" --no-deps libgomp=7.5
  new_environment python3 user "$package"
  LD_PRELOAD="$scratch/gomp/lib/libgomp.so.1.0.0" "$scratch/user/bin/python" -m pytest -q --tb=short tests/test_threads.py |
    grep -v '%\]$'
}

for build in "${@:?name at least one build}"; do
  echo "== $build"
  "$build"
done
exit "$failed"
