#!/bin/sh
# Installs the npm packages, unless they already match the lock file.
set -eu
if [ -z "$(find node_modules/.package-lock.json -newer package-lock.json 2>/dev/null)" ]; then
  npm ci --no-audit --no-fund --loglevel=error
fi
