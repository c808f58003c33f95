# shellcheck shell=sh disable=SC2154

# bs_stop CODE: kills the command in bs_dir, unless it has ended. One yet to start sees the code and does not.
bs_stop() {
  # A full disk leaves the code empty, and must not spare the command.
  bs_create "$bs_dir/code" "$1" || [ ! -s "$bs_dir/code" ] || return 0
  read -r bs_group <"$bs_dir/group" || return 0
  # The process first, as it may be just short of leading its group.
  kill -9 "$bs_group"
  kill -9 "-$bs_group"
}
