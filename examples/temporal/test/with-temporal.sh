#!/bin/sh
# Runs a command with `temporal` on its PATH, installing that from conda-forge if need be.
set -eu
prefix=$PWD/.temporal-cli
PATH=$PATH:$prefix/bin
if ! command -v temporal >/dev/null; then
  if ! command -v micromamba >/dev/null; then
    echo "This test needs Temporal's CLI. Put \`temporal\` on your PATH, or get micromamba and run:" >&2
    printf "\n  micromamba create -y -p '%s' --override-channels -c conda-forge temporalio-cli\n" "$prefix" >&2
    exit 1
  fi
  echo "Installing temporalio-cli in $prefix" >&2
  micromamba create -q -y -p "$prefix" --override-channels -c conda-forge temporalio-cli
fi
exec "$@"
