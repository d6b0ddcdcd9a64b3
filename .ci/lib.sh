# What several steps need. They source this from the root of the repository.

# usage: apt_install PACKAGE...
apt_install() {
  local count
  count=$(dpkg-query --show --showformat '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed || true)
  ((count == $#)) && return
  apt-get update -qq
  apt-get install --yes -qq "$@"
}

# Puts a toolchain on the PATH that has the standard library of each target that is named.
use_targets() {
  local target toolchain=$PWD/target/cross-toolchain version=1.96.0 verb=create
  mkdir -p target
  # Two steps may be installing at once.
  exec 9>"$toolchain.lock"
  flock 9
  for target; do
    [[ -d $(rustc --print target-libdir --target "$target") ]] && continue
    command -v micromamba >/dev/null || { rustup target add "$target"; continue; }
    [[ -d $toolchain ]] && verb=install
    [[ -d $toolchain/lib/rustlib/$target ]] ||
      micromamba $verb -y -q -p "$toolchain" -c conda-forge rust=$version "rust-std-$target=$version"
    export PATH=$toolchain/bin:$PATH
  done
  exec 9>&-
}
