#!/bin/sh
# The file calls of boxd's agent. Paths are absolute. A failure's reason is read from stderr.
set -e

fail() {
  echo "$1" >&2
  exit 1
}

# Nine fields an entry. A link's type is its own, but its size, mode and time are its target's.
describe() {
  details='%s\0%m\0%T@\0%U\0%G\0'
  find "$@" -printf '%p\0%y\0%Y\0%l\0' \
    \( -type l -exec find -L {} -maxdepth 0 -printf "$details" \; -o -printf "$details" \)
}

fs_stat() {
  describe "$1" -maxdepth 0
}

fs_list() {
  describe "${1%/}/" -mindepth 1 -maxdepth 1
}

fs_read() {
  [ ! -d "$1" ] || fail "Is a directory"
  [ -f "$1" ] || [ ! -e "$1" ] || fail "Not a regular file"
  exec dd if="$1" bs=1M iflag=skip_bytes,count_bytes skip="$2" ${3:+"count=$3"} status=none
}

fs_write() {
  target=$(realpath -m "$1" && echo .)
  target=${target%??}
  [ ! -d "$target" ] || fail "Is a directory"
  [ -d "${target%/*}/" ] || mkdir -p "${target%/*}/"
  draft="${target%/*}/.boxd-write-$$"
  trap 'rm -f "$draft"' EXIT
  trap 'exit 1' TERM
  cat >"$draft"
  if [ -n "$2" ]; then
    chmod "$2" "$draft"
  elif [ -e "$target" ]; then
    chmod --reference="$target" "$draft"
  fi
  mv -fT "$draft" "$target"
  trap - EXIT
  fs_stat "$target"
}

fs_realpath() {
  target=$(realpath -e "$1" && echo .)
  fs_stat "${target%??}"
}

fs_mkdir() {
  mkdir -p ${2:+"-m$2"} "$1"
}

fs_remove() {
  rm ${2:+"-r"} "$1"
}

fs_rename() {
  if [ -n "$3" ] && { [ -e "$2" ] || [ -L "$2" ]; }; then fail "File exists"; fi
  [ "$(stat -c %d "$1")" = "$(stat -Lc %d "${2%/*}/")" ] || fail "Invalid cross-device link"
  mv -fT "$1" "$2"
}

call=$1
shift
"fs_$call" "$@"
