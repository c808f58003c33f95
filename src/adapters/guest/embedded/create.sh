# shellcheck shell=sh

# bs_create FILE WORD...: writes a line to a file, unless the file exists.
bs_create() {
  bs_file=$1
  shift
  set -C
  echo "$*" >"$bs_file"
  set -- $?
  set +C
  return "$1"
}
