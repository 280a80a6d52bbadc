# shellcheck shell=bash
# Chromium, and the web package's dependencies, which have Playwright. Source it after tools.sh.

install_packages() {
  local installed=bindings/web/node_modules/.installed
  cmp -s bindings/web/package-lock.json "$installed" ||
    { npm --prefix bindings/web ci --no-audit --no-fund && cp bindings/web/package-lock.json "$installed"; }
}

need_browser() {
  [ -n "${CHROMIUM:-}" ] || CHROMIUM=$(command -v chromium || command -v chromium-browser || command -v google-chrome) ||
    { apt_install chromium && CHROMIUM=$(command -v chromium); } ||
    fail "install Chromium, or set CHROMIUM to its path"
  export CHROMIUM
}
