# shellcheck shell=sh disable=SC2154
# Finds a command's descendants by their mark, as runtime/family.py does.

# bs_mark_of ID
bs_mark_of() {
  bs_mark=$(((4194304 + bs_salt % 4194304) << 40 | 0x${1%??????????????}))
}

# bs_signal SIGNAL: to those whose mark is from bs_mark to bs_last. Fails if nobody was there.
bs_signal() {
  [ -r /proc/self/limits ] || { [ -n "${bs_group-}" ] && kill "-$1" "-$bs_group"; return; }
  bs_pids=$(grep -H '^Max file locks  *[0-9]\{19\} ' /proc/[0-9]*/limits | while IFS='/ ' read -r _ _ bs_pid _ _ _ bs_its _; do
    [ "$bs_its" -ge "$bs_mark" ] && [ "$bs_its" -le "${bs_last:-$bs_mark}" ] && bs_identify "$bs_pid" && echo "$bs_pid"
  done)
  [ -n "$bs_pids" ] || return
  # shellcheck disable=SC2086 # One argument for each pid.
  kill "-$1" $bs_pids || :
}

# bs_outlast SIGNAL SECONDS: sends it until nobody is left, or fails.
bs_outlast() {
  bs_looks=0
  while bs_signal "$1" || bs_signal "$1"; do
    [ $((bs_looks += 1)) -le $(($2 * 20)) ] || return
    sleep 0.05
  done
}

# bs_end GRACE
bs_end() {
  ! bs_signal TERM || { bs_signal CONT; bs_outlast 0 "$1" || bs_outlast KILL 15; }
}

# bs_cancel ID GRACE
bs_cancel() {
  bs_read "$1" || [ ! -e "$bs_home/.beachside/$bs_sandbox/claims/$1/claim" ] || bs_answer former
  bs_link "$1" "- barred" && bs_answer stopped
  bs_look "$1" || bs_answer unwritable
  [ "$bs_state" != running ] || bs_link "$1.why" "- cancel"
  bs_mark_of "$1"
  for bs_place in "$bs_spare" "$bs_temp"; do read -r bs_group <"$bs_place/$1.work/group" && break; done
  bs_end "$2" || bs_answer survivors
  bs_await "$1" - 5
  bs_answer stopped
}

# bs_end_all GRACE
bs_end_all() {
  bs_mark_of ffffffffff00000000000000
  bs_last=$bs_mark
  bs_mark_of 000000000000000000000000
  bs_end "$1" || bs_answer survivors
  bs_answer stopped
}
