# shellcheck shell=sh disable=SC2154,SC2034

# bs_stage ID UPLOAD PIECE_BYTES INDEX: moves one piece of a stream into place, and answers with
# the size so far. Safe to repeat, even at the same time: each try puts the same bytes in the same place.
bs_stage() {
  bs_prepare "$1" || bs_fail home
  [ ! -e "$bs_dir/claim" ] || bs_answer lost
  bs_temporary=$2
  bs_try bs_place "$@"
  rm -f "$2"
  bs_answer ok $(($(wc -c <"$bs_dir/staged")))
}

bs_place() {
  bs_said=$(dd if="$2" of="$bs_dir/staged" bs="$3" seek="$4" conv=notrunc 2>&1) && return
  [ -e "$2" ] || return 0
  echo "$bs_said" | head -n 1 >&2
  return 1
}
