# shellcheck shell=sh disable=SC2154,SC2034
# Runs one command and records how it ended. It has a session of its own, so it outlives the request.
# The client supplies bs_launch, bs_feed and bs_timeline. Files in the claim's directory:
#
#   group      the command's pid, which is also its process group
#   code       an exit code or "timeout"; whoever creates it decides how the command ended
#   out, err   a NUL, the output, a marker, then whatever background children went on to write
#   slow       the command has had time to end, and its pipes to close
#   result     whether out and err can still grow, and their sizes; written last
#
# The NUL makes `grep -r` in the home take these files for binary, and not feed on its own output.
# A line on descriptor 5 tells the request to stop waiting.

# bs_supervise FINGERPRINT KEEP LIMIT UPLOADS
bs_supervise() {
  cd "$bs_dir" || exit
  bs_keep=$2 bs_marker="<end of $bs_id>"
  # The NUL, and one byte more than can be returned, to show that there was more.
  bs_room=$(($3 + ${#bs_marker} + 2))
  if ! bs_create claim $$ "$1" exec "$2" "$3" "$4"; then
    # A replay shares the winner's uploads. A keyed repeat brought its own.
    [ "$4" = - ] || [ ! -s claim ] || grep -qF "$4" claim || bs_discard
    exit
  fi
  bs_live=
  [ "$bs_keep" = start ] || bs_live=.live
  exec 5>&1 >/dev/null
  bs_timeline &
  { bs_run | bs_capture err; } 3>&1 | bs_capture out
  bs_finish closed
}

# Never in the background, where a shell would make the command ignore SIGINT.
bs_run() {
  # Not a redirection of the call: the shell would save a copy of the pipe, and so hold it open.
  exec 4>&1 >/dev/null
  (bs_exec)
  bs_create code $?
  # A command may leave a pipe non-blocking, and then a write to a full one fails.
  until printf %s "$bs_marker" >&3; do sleep 0.01; done
  until printf %s "$bs_marker" >&4; do sleep 0.01; done
  exec 3>&- 4>&-
  if [ -e slow ]; then bs_settle & fi
}

bs_exec() {
  bs_feed && bs_launch && bs_discard || exit 126
  read -r bs_pid _ </proc/self/stat || bs_pid=$(exec sh -c 'echo $PPID')
  echo "$bs_pid" >group
  [ ! -e code ] || exit
  bs_find setsid
  bs_setsid=$bs_found
  bs_find env
  cd -P "$bs_cwd" || exit 126
  unset OLDPWD
  PATH=$bs_user_path
  # shellcheck disable=SC1090
  [ ! -f "$bs_env_file" ] || . "$bs_env_file"
  exec >&3 2>&4 3>&- 4>&- 5>&-
  bs_command
}

# bs_find TOOL: sets bs_found to its path, for use once PATH is the command's.
bs_find() {
  bs_rest=$PATH:
  until bs_found=${bs_rest%%:*}/$1 && [ -x "$bs_found" ] || [ -z "$bs_rest" ]; do
    bs_rest=${bs_rest#*:}
  done
}

# bs_capture NAME: stores a bounded part of its input, then reads on so that no writer is harmed.
bs_capture() {
  trap '' TERM XFSZ
  exec >/dev/null 3>&- 5>&-
  umask 077
  if [ "$bs_keep" = start ]; then
    ulimit -f $((bs_room / 512 + 1))
    printf '\000' >"$1" && cat >>"$1" && return
  else
    printf '\000' >"$1.live" && bs_keep_end "$1.live"
  fi
  true >"$1.full"
  exec cat
}

# Not `tail`, which writes nothing until every background child has closed the pipe.
bs_keep_end() {
  bs_size=1 bs_last=
  until [ "$bs_last" ]; do
    # Once the command has ended, one more round is sure to reach the marker.
    [ ! -e code ] || bs_last=yes
    dd bs=65536 count=64 >>"$1" || return
    bs_before=$bs_size bs_size=$(wc -c <"$1")
    [ "$bs_size" -gt "$bs_before" ] || return
    if [ "$bs_size" -gt $((2 * bs_room)) ]; then
      { printf '\000' && tail -c "$bs_room" "$1"; } >"$1.new" && mv "$1.new" "$1"
      bs_size=$((bs_room + 1))
    fi
  done
}

# A quick command is over before this, and so never pays for bs_settle.
bs_mark_slow() {
  true >slow
  if [ -e code ]; then bs_settle & fi
}

# Normally the pipes close and bs_supervise finishes first. Background children keep them open.
bs_settle() {
  sleep 0.02
  for bs_name in out err; do
    until [ -e $bs_name.full ] || [ ! -e claim ] || bs_has_marker "$bs_name$bs_live"; do
      sleep 0.02
    done
  done
  bs_finish open
}

# Busybox's grep does not look past a NUL.
bs_has_marker() {
  LC_ALL=C tr -cd ' -~' <"$1" | grep -qF "$bs_marker"
}

bs_finish() {
  bs_create finishing || [ ! -e finishing ] || return
  if [ "$bs_live" ]; then
    tail -c "$bs_room" out.live >out
    tail -c "$bs_room" err.live >err
    rm -f out.live err.live
  fi
  [ ! -e script ] || rm -f script
  # shellcheck disable=SC2046
  set -- "$1" $(wc -c out err)
  echo "$1 $2 $4" >result
  bs_tell
  # Ends the timers. The command's children are in another group, and the readers ignore it.
  kill 0
}

bs_tell() {
  trap '' PIPE
  echo >&5
}

bs_expire() {
  bs_stop timeout
}

# bs_after SECONDS ACTION. A command that kills every `sleep` must not bring its deadline forward.
bs_after() {
  until [ "$1" = 0 ] || sleep "$1" || [ $? -lt 128 ]; do :; done
  "$2"
}
