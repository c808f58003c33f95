# shellcheck shell=sh disable=SC2154
# A change to files is made once, and its answer is kept for a replay or a client that lost it.

# bs_once ID FUNCTION: the function prints the answer. It may run unrecorded if bs_must_record is empty.
bs_once() {
  if bs_prepare "$1" && bs_create "$bs_dir/claim" $$ - file; then
    bs_outcome=$("$2")
    bs_discard
    echo "${bs_outcome:=lost}" >"$bs_dir/result"
    bs_answer "$bs_outcome"
  fi
  # An empty claim is being written, unless nothing can be.
  if [ -s "$bs_dir/claim" ] || { [ -e "$bs_dir/claim" ] && echo >"$bs_dir/probe"; }; then
    bs_recall "$1"
  fi
  bs_discard
  [ -z "$bs_must_record" ] || bs_answer error home
  "$2"
}

# bs_recall ID: answers as the change did. One that has not arrived is barred from ever running.
bs_recall() {
  bs_prepare "$1" || bs_answer lost
  if bs_create "$bs_dir/claim" $$ - file; then
    bs_discard
    echo barred >"$bs_dir/result"
  fi
  for _ in 1 2 3 4 5 6 7 8 9 10; do
    bs_state=running
    ! read -r bs_pid _ <"$bs_dir/claim" || kill -0 "$bs_pid" || bs_state=lost
    read -r bs_outcome <"$bs_dir/result" && bs_answer "$bs_outcome"
    [ $bs_state = running ] || break
    sleep 0.1
  done
  bs_answer "$bs_state"
}
