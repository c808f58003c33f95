#!/bin/sh
# Runs the package's tests with real installs, and on the current Node as well as this one.
# CURRENT_NODE is the path of that Node. By default it comes from conda-forge.
set -eu
if [ -z "${CURRENT_NODE:-}" ]; then
  prefix=$PWD/node_modules/.cache/current-node
  CURRENT_NODE=$prefix/bin/node
  if [ ! -x "$CURRENT_NODE" ]; then
    if ! command -v micromamba >/dev/null; then
      echo "Set CURRENT_NODE to the path of the current Node, or install micromamba." >&2
      exit 1
    fi
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge nodejs
  fi
fi
echo "Checking on Node $(node --version) and $("$CURRENT_NODE" --version)"
export CURRENT_NODE
exec vitest run tests/package/installed.test.ts "$@"
