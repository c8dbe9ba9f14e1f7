#!/usr/bin/env bash
# Installs trimsail from the checkout, from a git URL and from `cargo package` output. Each binary then simulates a
# schedule and scales a workload, in a root that holds neither the checkout nor a toolchain. The git URL gives HEAD.
set -euo pipefail
cd "$(dirname "$0")/.."
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# A package has no workspace, so it needs the profiles again to share the others' compiled dependencies.
sed -n '/^\[profile/,$p' Cargo.toml >"$work/config.toml"

try() {
  local way=$1
  shift
  echo "== cargo install from $way"
  cargo install --locked --debug --config "$work/config.toml" --target-dir "$target" --root "$work/$way" "$@"
  TRIMSAIL_BIN=$work/$way/bin/trimsail cargo test --workspace --locked --test e2e -- deploy::image::
}

try checkout --path host/cli

git init --quiet --bare "$work/trimsail.git"
git --git-dir "$work/trimsail.git" fetch --quiet --update-shallow "$PWD" HEAD:refs/heads/main
try git --git "file://$work/trimsail.git" --branch main trimsail

libraries=()
for folder in host/*; do
  [[ $folder == host/cli ]] || libraries+=("trimsail-${folder#host/}")
done
cargo package --locked --no-verify --allow-dirty --target-dir "$work" --package trimsail "${libraries[@]/#/--package=}"
for crate in "$work"/package/*.crate; do
  tar --extract --file "$crate" --directory "$work"
done
# Nothing is published, so the unpacked libraries stand in for the registry's.
echo '[patch.crates-io]' >>"$work/config.toml"
for library in "${libraries[@]}"; do
  echo "$library.path = '$(echo "$work/$library"-[0-9]*)'" >>"$work/config.toml"
done
binary=$(echo "$work"/trimsail-[0-9]*)
cargo metadata --format-version 1 --config "$work/config.toml" --manifest-path "$binary/Cargo.toml" >/dev/null
try packages --path "$binary"
