#!/usr/bin/env bash
# Cross-compiles what is committed into Windows wheels in wheelhouse/, with conda-forge's GCC. Needs micromamba.
# Usage: tools/build_windows.sh 3.14 3.14t ...
set -euo pipefail
# shellcheck source=tools/scratch.sh
source "$(dirname "$0")/scratch.sh"
# shellcheck source=tools/cross.sh
source "$checkout/tools/cross.sh"

conda_environment "$scratch/gcc" gxx_impl_win-64=15
mkdir -p "$checkout/wheelhouse"
for version in "${@:?name at least one version of Python}"; do
  python="$scratch/python$version" tag=${version/./}
  conda_environment "$python" --platform win-64 "$(conda_python "$version")"
  foreign_packages "$scratch/site$version" "$version" win_amd64 numpy
  # Windows has one pyconfig.h, with the GIL or without.
  CXX="$scratch/gcc/bin/x86_64-w64-mingw32-g++" SUFFIX=".cp$tag-win_amd64.pyd" \
    CPPFLAGS="$([[ $version != *t ]] || echo -DPy_GIL_DISABLED=1)" \
    cross_build win-amd64 "$python/include" "$scratch/site$version" \
    build_ext --link-objects "$python/python$tag.dll" bdist_wheel
  wheel=$("$builder/wheel" tags --remove --python-tag "cp${tag%t}" --abi-tag "cp$tag" "$scratch"/source/dist/*.whl)
  cp "$scratch/source/dist/$wheel" "$checkout/wheelhouse"
  check_size "$checkout/wheelhouse/$wheel"
done
