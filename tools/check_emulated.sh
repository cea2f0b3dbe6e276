#!/usr/bin/env bash
# Tests on CPUs that this x86-64 machine is not, under Debian's qemu-user.
# Usage: tools/check_emulated.sh neon       (needs g++-aarch64-linux-gnu and micromamba)
#        tools/check_emulated.sh x86 WHEEL  (a wheel for this python3, from check_installs.sh)
set -euo pipefail
wheel=${2:+$(realpath "$2")}
# shellcheck source=tools/scratch.sh
source "$(dirname "$0")/scratch.sh"

neon() {
  local arm="$scratch/arm" site="$scratch/arm/lib/python3.14/site-packages"
  # shellcheck source=tools/cross.sh
  source "$checkout/tools/cross.sh"
  conda_environment "$arm" --platform linux-aarch64 "$(conda_python 3.14)"
  foreign_packages "$site" 3.14 "manylinux_2_28_aarch64 manylinux2014_aarch64" \
    numpy pytest mpmath ml_dtypes scipy tqdm pandas scikit-learn "dask[array]"
  CXX=aarch64-linux-gnu-g++ cross_build linux-aarch64 "$arm/include/python3.14" "$site" build_ext --inplace
  cp -r "$scratch/source/fastact" "$site"
  # On qemu 7's default CPU, OpenBLAS picks SME kernels, and NumPy's products are wrong.
  local python=(qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu "$arm/bin/python3.14")
  "${python[@]}" -c 'import fastact; assert fastact.available_backends() == ("neon", "baseline", "python")'
  # An emulated Python cannot start another, so the two halves are started from here.
  "${python[@]}" -m pytest -q --tb=short tests/test_accuracy.py >"$scratch/accuracy.log" &
  "${python[@]}" -m pytest -q --tb=short "${numerical_tests[@]}" tests/test_preprocessing.py | grep -v '%\]$'
  wait $! || { cat "$scratch/accuracy.log" && false; }
  tail -n 1 "$scratch/accuracy.log"
}

x86() {
  new_environment python3 user "$wheel" pytest ml_dtypes mpmath
  for pair in Nehalem:baseline:avx2 Haswell:avx2:avx512; do
    IFS=: read -r cpu expected lacking <<<"$pair"
    local python=(qemu-x86_64 -cpu "$cpu" "$scratch/user/bin/python")
    echo "== $cpu"
    unset OPENBLAS_CORETYPE # It would name a CPU other than the emulated one.
    "${python[@]}" -c "import fastact; assert fastact.get_backend() == '$expected'; print('$expected')" 2>/dev/null
    "${python[@]}" -m pytest -q tests/test_edge_cases.py 2>/dev/null | tail -n 1
    { FASTACT_BACKEND=$lacking "${python[@]}" -c "import fastact" 2>&1 || true; } | grep "not supported by this CPU; choose"
  done
}

"${1:?name neon or x86}"
