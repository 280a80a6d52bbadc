# shellcheck shell=bash
# Finds or installs what the suites need. Source it from the top of the repository.
# Downloads go to a cache outside the checkout, so that clones share them.

tools="${XDG_CACHE_HOME:-$HOME/.cache}/kandev-workflow"
mkdir -p "$tools"

fail() {
  echo "error: $*" >&2
  exit 1
}

# apt_install PACKAGE…
apt_install() {
  command -v apt-get >/dev/null || return 1
  local as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo -n)
  echo "installing $*" >&2
  "${as_root[@]}" apt-get update -qq >&2 &&
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# conda_bin NAME PACKAGE…: prints the folder with the programs of these conda-forge packages.
conda_bin() {
  local prefix="$tools/$1" conda
  shift
  if [ ! -e "$prefix/.complete" ]; then
    conda=$(command -v micromamba || command -v mamba || command -v conda) ||
      fail "install $* yourself, or micromamba to have it fetched from conda-forge"
    echo "installing $* from conda-forge" >&2
    rm -rf "$prefix"
    "$conda" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 ||
      fail "cannot install $* from conda-forge"
    touch "$prefix/.complete"
  fi
  echo "$prefix/bin"
}

# need PROGRAM [PACKAGE]: puts it on the path, from Debian or else from conda-forge.
need() {
  local bin
  command -v "$1" >/dev/null || apt_install "${2:-$1}" || {
    bin=$(conda_bin "$1" "${2:-$1}") && PATH="$PATH:$bin"
  }
}

# need_node MAJOR: puts Node.js of at least this version first on the path.
need_node() {
  local bin
  node -e "process.exit(Number(parseInt(process.versions.node) < $1))" 2>/dev/null || {
    bin=$(conda_bin node-22 nodejs=22) && PATH="$bin:$PATH"
  }
}

# need_npm_packages NAME: installs the locked packages of scripts/NAME into "$tools/NAME".
need_npm_packages() {
  need_node 22
  if ! cmp -s "scripts/$1/package-lock.json" "$tools/$1/installed.json"; then
    mkdir -p "$tools/$1"
    cp "scripts/$1"/package{,-lock}.json "$tools/$1"
    (cd "$tools/$1" && npm ci --ignore-scripts --no-audit --no-fund)
    cp "scripts/$1/package-lock.json" "$tools/$1/installed.json"
  fi
}

# in_own_network COMMAND…: runs it with loopback and no other network. What it starts ends with it.
in_own_network() {
  local isolate=(unshare --net --pid --fork --kill-child --mount-proc)
  [ "$(id -u)" = 0 ] || isolate+=(--map-root-user)
  "${isolate[@]}" sh -c 'ip link set lo up && "$@"' sh "$@"
}

# need_own_network: fails, with the system's reason, where in_own_network would.
need_own_network() {
  (need ip iproute2) && need ip iproute2 && in_own_network true
}

# need_go: puts Go 1.24 or later, and a C compiler, on the path.
need_go() {
  local bin
  need cc gcc
  go version 2>/dev/null | grep -qE 'go1\.(2[4-9]|[3-9][0-9])' || {
    bin=$(conda_bin go go-nocgo) && PATH="$bin:$PATH" && export CGO_ENABLED=1 CC=cc
  }
}

# Prints Cargo's build folder.
target_folder() {
  cargo metadata --format-version 1 --no-deps | sed 's/.*"target_directory":"\([^"]*\)".*/\1/'
}

# cargo_for_wasm COMMAND ARGUMENT…: builds for WebAssembly, into the build folder's wasm/.
cargo_for_wasm() (
  local bin crates sysroot flags
  sysroot=$(rustc --print sysroot)
  if [ ! -d "$sysroot/lib/rustlib/wasm32-unknown-unknown" ] && [ ! -e "$tools/rust-wasm/.complete" ]; then
    timeout 120 rustup target add wasm32-unknown-unknown 2>/dev/null || true
  fi
  if [ ! -d "$sysroot/lib/rustlib/wasm32-unknown-unknown" ]; then
    bin=$(conda_bin rust-wasm rust=1.96 rust-std-wasm32-unknown-unknown=1.96) || exit
    export RUSTC="$bin/rustc"
  fi
  # Panic messages would otherwise hold this machine's paths, and its registry's name.
  cargo fetch --quiet --locked --target wasm32-unknown-unknown || exit
  flags="--remap-path-prefix=$sysroot=rust"
  for crates in "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*; do
    flags+=$'\x1f'"--remap-path-prefix=$crates=crates"
  done
  CARGO_ENCODED_RUSTFLAGS=$flags cargo "$@" --quiet --locked --target wasm32-unknown-unknown --target-dir "$(target_folder)/wasm"
)
