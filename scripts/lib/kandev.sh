# shellcheck shell=bash
# Installs the released Kandev, and builds the tests that run it. Source it after tools.sh.

[ "$(uname -sm)" = "Linux x86_64" ] || fail "the Kandev that is tested runs only on Linux, on x86-64"
need_own_network || fail "Kandev calls GitHub as it starts, so it is run only in a network namespace, and this machine allows none"
need git
need_npm_packages kandev

kandev_tests=(cargo test --locked --workspace --test real_kandev)
"${kandev_tests[@]}" --no-run

export KANDEV_TEST_BUNDLE="${tools:?}/kandev/node_modules/@kdlbs/runtime-linux-x64"
