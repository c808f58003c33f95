# shellcheck shell=sh disable=SC2154,SC2034
# Runs one command in an image without Python, and leaves the record that runtime/results.py reads.
# It has a session of its own, so it outlives the request. The client supplies bs_launch, which
# defines bs_command, and bs_feed and bs_discard.

# bs_supervise ID FINGERPRINT BAR KEEP LIMIT SUFFIX FRACTION SECONDS
bs_supervise() {
  bs_id=$1 bs_keep=$4 bs_limit=$5
  bs_take "$1" "$2" || { [ $? = 1 ] || echo unwritable; exit; }
  [ "$3" = "$1" ] || ! bs_read "$3" || { bs_drop "$1" && exit; }
  # In memory if possible, so that a command which fills the disk can still say so.
  for bs_place in "$bs_spare" "$bs_temp"; do
    bs_dir=$bs_place/$1.work
    bs_make_root "$bs_place" && mkdir -p "$bs_dir" && cd "$bs_dir" && bs_feed && bs_launch && break
    bs_dir=
  done
  bs_discard
  [ -n "$bs_dir" ] || { bs_drop "$1" && echo unwritable && exit; }
  exec >/dev/null
  trap : HUP INT TERM
  bs_mark_of "$1"
  bs_time "$7" "$8" &
  { bs_run "$2" "$6" | bs_capture err; } 3>&1 | bs_capture out
}

# Never in the background, where a shell would make the command ignore SIGINT.
bs_run() {
  # Not a redirection of the call: the shell would save a copy of the pipe, and so hold it open.
  exec 4>&1 >/dev/null 2>said
  trap : HUP INT TERM
  (bs_exec)
  bs_code=$? bs_signal=- bs_cause=exit
  # A shell gives the same code for a signal and an exit, but prints a message only for a signal.
  [ ! -s said ] || [ $bs_code -le 128 ] || bs_signal=$(kill -l $bs_code)
  exec 2>/dev/null 3>&- 4>&-
  read -r bs_group <group
  if bs_read "$bs_id.why"; then
    bs_cause=$bs_state
    bs_outlast 0 2 || bs_outlast KILL 15
    bs_drop "$bs_id.why"
  fi
  bs_drain
  bs_store "$2"
  bs_settle "$bs_id" "$1 ended $bs_cause $bs_code $bs_signal 0 $bs_has_output"
  cd / && rm -rf "$bs_dir"
  # Ends the timer. The command's children are in another group, and the readers ignore it.
  kill 0
}

bs_exec() {
  exec 2>/dev/null
  read -r bs_pid _ </proc/self/stat || bs_pid=$(exec sh -c 'echo $PPID')
  echo "$bs_pid" >group
  # shellcheck disable=SC3045 # dash has the second, and bash the first.
  ulimit -S -x "$bs_mark" || ulimit -S -w "$bs_mark"
  ! bs_read "$bs_id.why" || exit 143
  bs_find bash
  bs_bash=$bs_found
  [ -x "$bs_bash" ] || bs_bash=/bin/sh
  bs_find setsid
  bs_setsid=$bs_found
  bs_find env
  bs_names=$(env | grep -o '^BEACHSIDE_ENV_[A-Za-z0-9_]*')
  cd -P "$bs_cwd" || exit 126
  unset OLDPWD
  PATH=$bs_user_path
  case $bs_env_file in /*) ;; *) bs_env_file=$bs_home/$bs_env_file ;; esac
  # shellcheck disable=SC1090
  [ ! -f "$bs_env_file" ] || . "$bs_env_file"
  for bs_name in $bs_names; do
    eval "[ -z \"\${$bs_name+set}\" ] || export ${bs_name#BEACHSIDE_ENV_}=\"\$$bs_name\"; unset $bs_name"
  done
  unset bs_p bs_user_path bs_home bs_kept bs_temp bs_spare bs_salt bs_cwd bs_env_file
  exec >&3 2>&4 3>&- 4>&-
  bs_command
}

# bs_find TOOL: sets bs_found to its path, for use once PATH is the command's.
bs_find() {
  bs_rest=$PATH:
  until bs_found=${bs_rest%%:*}/$1 && [ -x "$bs_found" ] || [ -z "$bs_rest" ]; do
    bs_rest=${bs_rest#*:}
  done
}

# bs_time FRACTION SECONDS: a second at a time, so that a suspension costs one at most.
bs_time() {
  bs_left=$2
  until sleep "$1"; do :; done
  while [ "$bs_left" -gt 0 ]; do
    ! sleep 1 || bs_left=$((bs_left - 1))
  done
  [ ! -e exited ] && bs_link "$bs_id.why" "- timeout" || return
  read -r bs_group <group
  bs_end 2
}

# bs_capture NAME: stores a bounded part of its input, then reads on so that no writer is harmed.
bs_capture() {
  trap '' HUP INT TERM XFSZ
  exec >/dev/null 3>&-
  if [ "$bs_keep" = start ]; then
    # The limit on the size of a file counts blocks of 512 bytes.
    (ulimit -f $((bs_limit / 512 + 1)) && exec cat >"$1")
  else
    bs_keep_end "$1"
  fi || {
    true >"$1.cut"
    cat
  }
  true >"$1.closed"
}

# Not `tail`, which writes nothing until every background child has closed the pipe.
bs_keep_end() {
  bs_size=0
  while [ -d "$bs_dir" ]; do
    dd bs=65536 count=64 >>"$1" || return
    bs_before=$bs_size bs_size=$(wc -c <"$1") || return
    [ "$bs_size" -gt "$bs_before" ] || return 0
    if [ "$bs_size" -gt $((2 * bs_limit + 1)) ]; then
      tail -c $((bs_limit + 1)) "$1" >"$1.new" && mv "$1.new" "$1"
      bs_size=$((bs_limit + 1))
    fi
  done
  return 1
}

# Waits for the pipes to close. If background children hold them open, waits until those are idle.
bs_drain() {
  true >exited
  bs_looks=0 bs_quiet=0
  read -r bs_self _ </proc/self/stat
  until [ -e out.closed ] && [ -e err.closed ] || [ $bs_quiet -ge 3 ] || [ $bs_looks -ge 200 ]; do
    bs_looks=$((bs_looks + 1)) bs_quiet=$((bs_quiet + 1))
    [ $bs_looks != 1 ] || { sleep 0.001 && continue; }
    for bs_file in /proc/[0-9]*/stat; do
      read -r bs_stat <"$bs_file" || continue
      # shellcheck disable=SC2086 # Split into fields on purpose.
      set -- "${bs_stat%% *}" ${bs_stat##*) }
      case $2:$5 in [RD]:$$ | [RD]:"$bs_group") [ "$1" = "$bs_self" ] || bs_quiet=0 ;; esac
    done
    sleep 0.01
  done
}

# bs_store SUFFIX: each stream may have half of the limit, and whatever the other leaves.
bs_store() {
  bs_out=$(($(wc -c <out) + 0)) bs_err=$(($(wc -c <err) + 0)) bs_cut=0 bs_has_output=0 bs_part=head
  [ ! -e out.cut ] && [ ! -e err.cut ] || bs_cut=1
  if [ $((bs_out + bs_err)) -gt "$bs_limit" ]; then
    bs_most=$((bs_limit - (bs_out < (bs_limit + 1) / 2 ? bs_out : (bs_limit + 1) / 2)))
    bs_err=$((bs_err < bs_most ? bs_err : bs_most))
    bs_out=$((bs_limit - bs_err)) bs_cut=1
  fi
  [ $((bs_out + bs_err + bs_cut)) -gt 0 ] || return 0
  bs_has_output=1
  [ "$bs_keep" = start ] || bs_part='tail'
  umask 077
  for bs_place in "$bs_kept" "$bs_temp" "$bs_spare"; do
    [ "$1" = .out ] || [ "$bs_place" != "$bs_kept" ] || continue
    bs_file=$bs_place/$bs_id$1
    if { printf '\000%s\n' "$bs_out $bs_err $bs_cut" && $bs_part -c "$bs_out" out && $bs_part -c "$bs_err" err; } >"$bs_file"; then
      # A command may clean the home, so a copy there is followed by a second one elsewhere.
      case $bs_place in "$bs_home"/*) ;; *) return ;; esac
    else
      rm -f "$bs_file"
    fi
  done
}
