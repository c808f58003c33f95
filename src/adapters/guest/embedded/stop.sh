# shellcheck shell=sh disable=SC2154

# bs_stop CODE: kills the command in bs_dir, unless it has ended. One yet to start sees the code and does not.
bs_stop() {
  bs_create "$bs_dir/code" "$1" && read -r bs_group <"$bs_dir/group" || return 0
  # The process first, as it may be just short of leading its group.
  kill -9 "$bs_group"
  kill -9 "-$bs_group"
}
