# Sourced by the check scripts: a scratch folder with the tests, but without the package's source.
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/suite"
git -C "$checkout" archive HEAD tests tools examples benchmarks docs README.md pyproject.toml | tar -x -C "$scratch/suite"
cd "$scratch/suite"
unset PYTHONDONTWRITEBYTECODE # Packages are installed without bytecode, and the tests start many interpreters.
failed=0 # One failing install does not hide the others.
pytest_options=(-q -n auto --dist loadfile -p no:benchmark --tb=short)

# new_environment PYTHON NAME PACKAGE...
new_environment() {
  "$1" -m venv --clear "$scratch/$2"
  "$scratch/$2/bin/python" -m pip install -q --upgrade pip
  "$scratch/$2/bin/pip" install -q --no-compile "${@:3}"
}

# install_and_test PYTHON PACKAGE...
install_and_test() {
  new_environment "$1" user "${@:2}"
  "$scratch/user/bin/python" -c 'import sys, numpy; print("Python", sys.version.split()[0], "NumPy", numpy.__version__)'
  "$scratch/user/bin/python" -m fastact | sed -n 1p
  "$scratch/user/bin/python" -m pytest "${pytest_options[@]}" | grep -v '%\]$' || failed=1
}

# conda_environment FOLDER [--platform PLATFORM] PACKAGE...
conda_environment() {
  CONDA_OVERRIDE_WIN=10 CONDA_OVERRIDE_OSX=11.0 CONDA_OVERRIDE_GLIBC=2.36 \
    micromamba create -y -c conda-forge -p "$@" >"$scratch/conda.log" 2>&1 || { cat "$scratch/conda.log" && false; }
}

# conda_python VERSION    (such as 3.14, or 3.14t)
conda_python() { if [[ $1 = *t ]]; then echo "python=${1%t}.*=*_cp${1/./}"; else echo "python=$1"; fi; }

check_size() {
  echo "== $(basename "$1"): $(stat -c %s "$1") bytes"
  test "$(stat -c %s "$1")" -lt 5000000
}
