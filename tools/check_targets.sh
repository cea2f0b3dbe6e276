#!/usr/bin/env bash
# Builds for other systems with the Clang in PyPI's ziglang. Needs micromamba.
# Usage: tools/check_targets.sh choices|macos|musl ...
set -euo pipefail
# shellcheck source=tools/scratch.sh
source "$(dirname "$0")/scratch.sh"
# shellcheck source=tools/cross.sh
source "$checkout/tools/cross.sh"
"$builder/pip" install -q ziglang
zig=$("$builder/python" -c 'import ziglang; print(ziglang.__path__[0])')/zig

# Prints the instruction sets that setup.py would build with the compiler in CXX, each with any -arch of its own.
chosen() {
  CC=$CXX CFLAGS=-DNDEBUG CXXFLAGS=-DNDEBUG FASTACT_OPENMP=0 "$builder/python" - "$scratch/probes" <<'END'
import sys, setup, setuptools
class Choose(setup.BuildExtensions):
    def build_extension(self, extension):
        if ".rbf64_" in extension.name:
            flags = extension.extra_compile_args
            print(extension.name.rpartition("_")[2], *flags[-1:] * ("-arch" in flags), end="; ")
arguments = ["-q", "build_ext", "-j1", "--build-temp", sys.argv[1]]
setuptools.setup(ext_modules=setup.EXTENSIONS, cmdclass={"build_ext": Choose}, script_args=arguments)
END
}

choices() {
  git clone -q "$checkout" "$scratch/choices"
  # Like Apple's compiler with two -arch options, this makes an object of two.
  cat >"$scratch/universal" <<END
#!/usr/bin/env bash
object=\$(sed 's/.* -o \([^ ]*\).*/\1/' <<<"\$*")
$zig c++ -target x86_64-macos "\$@" && mv "\$object" "\$object.first"
$zig c++ -target aarch64-macos "\$@" && cat "\$object.first" >>"\$object"
END
  chmod +x "$scratch/universal"
  while IFS='|' read -r compiler expected; do
    found=$(cd "$scratch/choices" && CXX=$compiler chosen)
    echo "${compiler##*[ /]}: $found"
    test "$found" = "$expected; "
  done <<END
$zig c++ -target arm-linux-gnueabihf|baseline
$zig c++ -target x86-linux-gnu|baseline
$zig c++ -target aarch64-windows-gnu|baseline; neon
$scratch/universal|baseline; avx2 x86_64; avx512 x86_64; neon arm64
END
}

# These are compiled and linked, but cannot be run here.
macos() {
  for triple in x86_64:osx-64:x86_64:avx2 aarch64:osx-arm64:arm64:neon; do
    IFS=: read -r cpu conda apple backend <<<"$triple"
    conda_environment "$scratch/$cpu" --platform "$conda" --no-deps "$(conda_python 3.14)"
    foreign_packages "$scratch/$cpu/site" 3.14 "macosx_14_0_$apple" numpy
    CXX="$zig c++ -target $cpu-macos.11.0" LDFLAGS="-nostdlib++ -undefined dynamic_lookup" \
      cross_build "macosx-11.0-$apple" "$scratch/$cpu/include/python3.14" "$scratch/$cpu/site" build_ext --inplace
    file -b "$scratch/source/fastact/_kernels/elementwise32_$backend.so" | grep "Mach-O 64-bit $apple"
  done
}

# debian_source FILE NAME CONFIGURE_OPTION...    (builds it for musl, into $scratch/musl)
debian_source() {
  mkdir "$scratch/$2"
  curl -sSfL "https://deb.debian.org/debian/pool/main/$1" -o "$scratch/$2.tar"
  tar -xf "$scratch/$2.tar" --strip-components=1 -C "$scratch/$2"
  (
    cd "$scratch/$2"
    export CC="$scratch/cc" CFLAGS="-O1 -g0 -fPIC"
    export CPPFLAGS="-I$scratch/musl/include" LDFLAGS="-L$scratch/musl/lib" PKG_CONFIG_LIBDIR="$scratch/musl/lib/pkgconfig"
    ./configure --prefix="$scratch/musl" "${@:3}" && make -j"$(nproc)" && make install COMPILEALL_OPTS=--help
  ) >"$scratch/$2.log" 2>&1 || { tail -n 30 "$scratch/$2.log" && false; }
}

# No registry has a Python for musl, nor ml_dtypes, so both are built here.
musl() {
  local site="$scratch/musl/lib/python3.14/site-packages" python="$scratch/musl/bin/python3.14"
  mkdir "$scratch/headers"
  ln -s /usr/include/linux /usr/include/asm-generic /usr/include/x86_64-linux-gnu/asm "$scratch/headers"
  # NumPy's wheels crash on musl before 1.2.4, which Debian 12 has.
  debian_source m/musl/musl_1.2.5.orig.tar.gz libc CC=gcc --syslibdir="$scratch/musl/lib"
  # Debian's GCC would name glibc's folders to Python's build.
  cat >"$scratch/cc" <<END
#!/bin/sh
case "\$*" in *-print-multiarch*) echo x86_64-linux-musl ;; *) exec $scratch/musl/bin/musl-gcc -idirafter $scratch/headers "\$@" ;; esac
END
  chmod +x "$scratch/cc"
  debian_source z/zlib/zlib_1.2.13.dfsg.orig.tar.bz2 zlib --static
  debian_source libf/libffi/libffi_3.4.4.orig.tar.gz libffi --disable-shared --disable-docs --disable-multi-os-directory
  debian_source p/python3.14/python3.14_3.14.7.orig.tar.xz python OPT=-DNDEBUG --without-ensurepip --disable-test-modules
  foreign_packages "$site" 3.14 musllinux_1_2_x86_64 numpy scipy pandas pytest pytest-xdist mpmath tqdm "dask[array]"
  export CXX="$zig c++ -target x86_64-linux-musl"
  CC=$CXX CFLAGS="-O1 -g0" CXXFLAGS="-O1 -g0" LDCXXSHARED="$CXX -shared" SETUPTOOLS_EXT_SUFFIX=.so \
    "$builder/pip" install -q --no-deps --no-cache-dir --no-binary ml_dtypes --target "$site" "ml_dtypes==0.5.1" # It needs no CMake.
  FASTACT_OPENMP=0 cross_build linux-x86_64 "$scratch/musl/include/python3.14" "$site" build_ext --inplace
  cp -r "$scratch/source/fastact" "$site"
  "$python" -m fastact | sed -n 1p
  "$python" -m pytest -q -n auto --tb=short tests/test_accuracy.py "${numerical_tests[@]}" | grep -v '%\]$'
}

for target in "${@:?name at least one target}"; do
  echo "== $target"
  "$target"
done
