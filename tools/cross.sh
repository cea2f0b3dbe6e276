# Sourced after scratch.sh: builds what is committed for another platform, with this machine's Python.
new_environment python3 builder setuptools cython numpy wheel
builder="$scratch/builder/bin"

# foreign_packages FOLDER PYTHON_VERSION "PLATFORM..." PACKAGE...    (a version such as 3.14t is free-threaded)
foreign_packages() {
  local platforms
  read -ra platforms <<<"$3"
  "$builder/pip" install -q --no-compile --target "$1" --only-binary=:all: --python-version "${2%t}" \
    --abi "cp${2/./}" "${platforms[@]/#/--platform=}" "${@:4}"
}

# cross_build PLATFORM PYTHON_HEADERS SITE_PACKAGES SETUP_COMMAND...
# CXX names the compiler, and SUFFIX the modules' ending. The results stay in $scratch/source.
cross_build() {
  rm -rf "$scratch/source"
  git clone -q "$checkout" "$scratch/source"
  (
    cd "$scratch/source"
    # Cython's output suits any Python, and the target's headers come first.
    _PYTHON_HOST_PLATFORM=$1 SETUPTOOLS_EXT_SUFFIX=${SUFFIX:-.so} CC=$CXX CFLAGS=-DNDEBUG CXXFLAGS=-DNDEBUG \
      LDCXXSHARED="$CXX -shared" CPPFLAGS="-I$2 -I$3/numpy/_core/include ${CPPFLAGS:-}" \
      "$builder/python" setup.py -q "${@:4}"
  )
}

#: The tests that need no second process, and few packages.
# shellcheck disable=SC2034
numerical_tests=(tests/test_{catalogue,edge_cases,layouts,rowwise,softmax_options,norms,losses,elementary,order,layers,rbf}.py)
