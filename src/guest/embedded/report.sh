# shellcheck shell=sh disable=SC2154
# Reads what supervise.sh recorded.

# bs_collect ID...: empties output that has been delivered. Built-ins only, as this precedes each command.
bs_collect() {
  for bs_old in "$@"; do
    for bs_name in collected out err; do true >"$bs_root/claims/$bs_old/$bs_name"; done
  done
}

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
  bs_dir=$bs_root/claims/$1 bs_state=running
  [ -e "$bs_dir/claim" ] || bs_answer absent
  if ! read -r bs_pid bs_print bs_kind bs_keep bs_limit _ <"$bs_dir/claim"; then
    # It is being written, or a full disk has left it empty.
    sleep 1
    [ -s "$bs_dir/claim" ] || echo >"$bs_dir/probe" || bs_answer refused home
    read -r bs_pid bs_print bs_kind bs_keep bs_limit _ <"$bs_dir/claim" || bs_answer absent
  fi
  [ "$bs_kind" = exec ] || return 0
  [ -s "$bs_dir/result" ] || bs_alive "$1" || bs_state=lost
  read -r bs_pipes bs_out bs_err <"$bs_dir/result" && bs_state=ended
  [ $bs_state != running ]
}

# bs_await ID SECONDS
bs_await() {
  if bs_look "$1" || [ "$2" = 0 ]; then return; fi
  sleep "$2" >/dev/null &
  bs_timer=$! bs_looks=0
  while kill -0 "$bs_timer"; do
    bs_looks=$((bs_looks + 1))
    if [ $bs_looks -lt 20 ]; then sleep 0.01; else sleep 0.05; fi
    if [ ! -e "$bs_dir/claim" ] || bs_look "$1"; then kill "$bs_timer" && break; fi
  done
  bs_look "$1"
}

# bs_report ID: answers with what bs_await found.
bs_report() {
  [ "$bs_kind" != refused ] || bs_answer refused "$bs_keep" "$bs_limit"
  [ "$bs_kind" = exec ] || bs_answer refused conflict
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
  bs_prepare "$1" || bs_answer refused home
  bs_create "$bs_dir/claim" 0 - refused cancelled && bs_answer cancelled
  bs_look "$1" || bs_stop 137
  bs_answer cancelled
}
