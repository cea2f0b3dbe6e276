#!/usr/bin/env bash
# Cross-compiles a Windows wheel, and runs the tests on it under Debian's wine64. Needs micromamba.
# Usage: tools/check_windows.sh [PYTHON]    (a Python that has fastact for Linux, to time the two builds side by side)
set -euo pipefail
# shellcheck source=tools/scratch.sh
source "$(dirname "$0")/scratch.sh"
# shellcheck source=tools/cross.sh
source "$checkout/tools/cross.sh"

"$checkout/tools/build_windows.sh" 3.14
version=$(git -C "$checkout" show HEAD:pyproject.toml | sed -n 's/^version = "\(.*\)"/\1/p')
conda_environment "$scratch/python" --platform win-64 "$(conda_python 3.14)" ucrt vc14_runtime
rm "$scratch/python/DLLs/_wmi.pyd" # Wine 8 lacks what it calls.
# pip reads markers for this machine, so colorama and tzdata are named here.
foreign_packages "$scratch/python/Lib/site-packages" 3.14 win_amd64 \
  "$checkout/wheelhouse/fastact-$version-cp314-cp314-win_amd64.whl[test]" polars colorama tzdata

# Wine's own C runtime lacks functions that NumPy calls.
export WINEPREFIX="$scratch/wine" WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b;winedbg.exe=d"
wine winecfg -v win10 2>/dev/null
# Wine 8 lacks the random numbers that polars asks for.
conda_environment "$scratch/gcc" gxx_impl_win-64=15
"$scratch/gcc/bin/x86_64-w64-mingw32-gcc" -shared -x c - -ladvapi32 \
  -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll" <<'END'
__declspec(dllimport) unsigned char SystemFunction036(void*, unsigned long);
__declspec(dllexport) int ProcessPrng(void* bytes, unsigned long long count) { return SystemFunction036(bytes, count); }
END
# Under Wine, Python does not start if a standard stream is a file.
{
  python=(wine "$scratch/python/python.exe")
  "${python[@]}" -m fastact | sed -n 1p
  "${python[@]}" -m pytest "${pytest_options[@]}"
  if [ $# -gt 0 ]; then
    "$1" -m benchmarks.builds "${python[@]}"
  fi
} </dev/null 2>&1 | grep -v '%\]\s*$'
wineserver -w
