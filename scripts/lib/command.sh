# shellcheck shell=bash
# Builds the command for the action and the pre-commit hook.

product=$(cd -P "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

# Prints its path. Cargo runs in our own folder, so that the checked repository's toolchain and settings play no part.
build_command() (
  cd "$product" &&
    cargo build --quiet --profile quick --locked --target-dir target --package kandev-cli --no-default-features &&
    echo "$product/target/quick/kandev-workflow"
)
