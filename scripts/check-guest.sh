#!/bin/sh
# Lints and type-checks the shell and Python that the JavaScript tools cannot read.
set -eu
find src scripts -name '*.sh' -exec shellcheck --shell=sh {} +
find src -name '*.py' -exec flake8 --max-line-length 100 {} +
find src -name '*.py' -exec dirname {} + | sort -u | while read -r folder; do
  mypy --strict --python-version 3.8 --no-error-summary "$folder"
done
