# Starts an example: builds rowprint unless it is installed, and moves to a folder that is thrown away.
set -euo pipefail
examples=$(cd "$(dirname "$0")/.." && pwd)

if ! type -P rowprint >/dev/null; then
    cargo build --locked --manifest-path "$examples/../Cargo.toml"
    built=${CARGO_TARGET_DIR:-$examples/../target}/debug
    PATH=$built:$PATH PYTHONPATH=$("$examples/../scripts/link-python" "$built")
    export PYTHONPATH
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp "$(dirname "$0")"/*.* "$scratch"
cd "$scratch"

step() { printf '\n# %s\n' "$1"; }
# Rows come in no promised order.
sorted() { read -r header && echo "$header" && LC_ALL=C sort; }
sqlite() { python3 "$examples/sqlite.py" "$@"; }
