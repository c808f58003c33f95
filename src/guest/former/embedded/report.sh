# shellcheck shell=sh disable=SC2154
# The files in ~/.beachside/SANDBOX/claims/ID:
#
#   claim      the supervisor's pid, a fingerprint, "exec" or "refused", the end kept, and the limit
#   group      the command's process group
#   code       an exit code or "timeout"; whoever creates it decides how the command ended
#   out, err   a NUL, the output, a marker, then whatever background children went on to write
#   result     whether out and err can still grow, and their sizes; written last
#   collected  the output was delivered, and has been emptied

# bs_alive ID: after a restart, the supervisor's pid may be another process's.
bs_alive() {
  [ -d /proc/self ] || {
    kill -0 "$bs_pid"
    return
  }
  bs_line=
  read -r bs_line <"/proc/$bs_pid/cmdline"
  [ "${bs_line#*"$1"}" != "$bs_line" ]
}

# bs_look ID: reads the claim, sets bs_state, and fails while the command runs.
bs_look() {
  bs_dir=$bs_home/.beachside/$bs_sandbox/claims/$1 bs_state=running
  read -r bs_pid bs_print bs_kind bs_keep bs_limit _ <"$bs_dir/claim" || bs_answer lost
  [ "$bs_kind" = exec ] || return 0
  [ -s "$bs_dir/result" ] || bs_alive "$1" || bs_state=lost
  read -r bs_pipes bs_out bs_err <"$bs_dir/result" && bs_state=ended
  [ $bs_state != running ]
}

# bs_report ID SECONDS FINGERPRINTS
bs_report() {
  bs_looks=0
  bs_look "$1"
  [ "$bs_kind" != refused ] || bs_answer barred
  case ${3:-$bs_print} in *"$bs_print"*) ;; *) bs_answer conflict ;; esac
  until bs_look "$1" || [ $((bs_looks += 1)) -gt $(($2 * 20)) ]; do sleep 0.05; done
  [ "$bs_state" != running ] || bs_answer running
  cd "$bs_dir" || exit
  read -r bs_code <code || bs_code=-
  [ ! -e collected ] || bs_answer collected "$bs_code"
  # What a stream holds besides output: its NUL and its marker.
  bs_live='' bs_mark=$((${#1} + 10))
  if [ "$bs_state" = lost ]; then
    [ ! -e out.live ] || bs_live=.live
    bs_code=- bs_pipes=open bs_mark=1
    bs_out=$(($(wc -c <"out$bs_live") + 0)) bs_err=$(($(wc -c <"err$bs_live") + 0))
  fi
  # Each stream may have half of the limit, and whatever the other leaves.
  bs_out_share=$((bs_out > bs_mark ? bs_out - bs_mark : 0))
  bs_err_share=$((bs_err > bs_mark ? bs_err - bs_mark : 0))
  if [ $((bs_out_share + bs_err_share)) -gt "$bs_limit" ]; then
    bs_most=$((bs_limit - (bs_out_share < (bs_limit + 1) / 2 ? bs_out_share : (bs_limit + 1) / 2)))
    bs_err_share=$((bs_err_share < bs_most ? bs_err_share : bs_most))
    bs_out_share=$((bs_limit - bs_err_share))
  fi
  echo ended "$bs_code" "$bs_print" "$bs_keep" $bs_mark "$bs_out" $bs_out_share "$bs_err" $bs_err_share
  bs_send "out$bs_live" "$bs_out" $((bs_out_share + bs_mark))
  bs_send "err$bs_live" "$bs_err" $((bs_err_share + bs_mark))
}

# bs_send FILE SIZE WANTED
bs_send() {
  if [ "$2" -le "$bs_mark" ]; then
    bs_attach "$1" 0
  elif [ "$2" -eq "$3" ] && [ "$bs_pipes" = closed ]; then
    bs_attach "$1" "$2"
  else
    if [ "$bs_keep" = start ]; then head -c "$3" "$1"; else tail -c "$3" "$1"; fi >"part.$$"
    bs_attach "part.$$" "$3"
    rm -f "part.$$"
  fi
}

# bs_cancel ID
bs_cancel() {
  if ! bs_look "$1" && (set -C && echo 137 >"$bs_dir/code") && read -r bs_group <"$bs_dir/group"; then
    kill -9 "$bs_group" "-$bs_group"
  fi
  bs_answer stopped
}
