# shellcheck shell=sh disable=SC2154,SC2034

# Opening a FIFO or a device could block, or never end.
bs_locate_file() {
  bs_locate "$1"
  [ -f "$bs_path" ] && return
  [ ! -d "$bs_path" ] || bs_fail EISDIR
  [ ! -e "$bs_path" ] || bs_fail special
}

# bs_read PATH MAX_BYTES. Goes by what can be read, because files in /proc report no size.
bs_read() {
  bs_locate_file "$1"
  bs_most=$2
  bs_spool head -c $(($2 + 1)) "$bs_path"
}

# bs_read_range PATH OFFSET LENGTH
bs_read_range() {
  bs_locate_file "$1"
  bs_try head -c 1 "$bs_path"
  bs_spool bs_range "$2" "$3"
}

bs_range() {
  { dd bs=1 skip="$1" count=0 2>/dev/null && head -c "$2"; } <"$bs_path"
}
