# shellcheck shell=sh

# bs_create FILE WORD...: writes a line to a file, unless the file exists.
bs_create() {
  bs_file=$1
  shift
  set -C
  if echo "$*" >"$bs_file"; then set -- 0; else set -- 1; fi
  set +C
  return "$1"
}
