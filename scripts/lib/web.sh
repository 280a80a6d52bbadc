# shellcheck shell=bash
# Installs the web package's dependencies and builds it. Source it after tools.sh.
# Its steps are chained, because a caller's `&&` or `||` switches `set -e` off.

source scripts/lib/browser.sh

build_webassembly() (
  local built
  built=$(target_folder)
  cargo build --quiet --locked --manifest-path bindings/web/wasm/bindgen/Cargo.toml --target-dir "$built/bindgen" || exit
  cargo_for_wasm build --package kandev-web --profile web &&
    "$built/bindgen/debug/kandev-web-bindgen" "$built/wasm/wasm32-unknown-unknown/web/kandev_web.wasm" bindings/web/src/generated
)

# In a subshell, Bash 5.2 would replace itself with a program that is this file's last command.
if ! { need_node 22 && install_packages && build_webassembly && npm --prefix bindings/web run --silent build; }; then
  fail "cannot build the web package"
fi
