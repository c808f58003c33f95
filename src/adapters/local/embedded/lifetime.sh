# shellcheck shell=sh
# Follows the host's machine.sh. Its entry points take MARK DIRECTORY TRASH.

# wake: makes the watchdog read the deadline again.
wake() {
  signal_marked "alarm.$1" KILL || :
}

# discard: safe to repeat, and to run twice at once.
discard() {
  stop "$1" "$2"
  mv "$2" "$3" 2>/dev/null
  # Fails, as it should, if a new sandbox has taken the same key.
  rmdir "${2%/*}" 2>/dev/null
  # Another client may have been starting it.
  stop "$1" "$3"
  wake "$1"
  remove_tree "$3" && remove_tree "$2"
}

# read_deadline DIRECTORY: sets the seconds until_deletion and until_stop. See deadline.ts.
read_deadline() {
  read -r first idle keep <"$1/deadline" && now=$(date +%s) || return
  case ${first#lease}$idle$keep in '' | *[!0-9]*) return 1 ;; esac
  if [ "$first" = lease ]; then
    [ -n "$keep" ] && used=$(date -r "$1/deadline" +%s) || return
    until_deletion=$((used + keep + 1 - now)) until_stop=$((used + idle + 1 - now))
  else
    until_deletion=$((first / 1000 + 1 - now)) until_stop=$until_deletion
  fi
}

# is_running DIRECTORY
is_running() {
  [ -e "$1/booted" ] && [ ! -e "$1/frozen" ]
}

# holds_alone LOCK HOLDER: whether every other name in the lock is a dead process's. See lock.ts.
holds_alone() {
  for path in "$1"/*; do
    name=${path##*/}
    # shellcheck disable=SC2086 # It starts with a process's id and identity.
    [ "$name" = "$2" ] || ! is_alive $name || return
  done
}

# stop_unused MARK DIRECTORY TRASH HOLDER: unless it has been used, or a client is changing it.
stop_unused() {
  true >"$2/lock/$4" || return 0
  if holds_alone "$2/lock" "$4" && is_running "$2" && read_deadline "$2"; then
    [ "$until_stop" -gt 0 ] || stop "$1" "$2"
  fi
  rm -f "$2/lock/$4"
}

# watchdog: keeps the deadline, and discards the sandbox once someone deletes its directory. It
# sleeps in short steps because sleep does not count the time for which a laptop is suspended.
watchdog() {
  now=
  while [ -d "$2" ]; do
    before=$now step=10
    if read_deadline "$2"; then
      if [ "$first" = lease ] && is_running "$2" && [ $((now - ${before:-now})) -gt 120 ]; then
        # The computer slept, and with it any client that was using the sandbox.
        touch -c "$2/deadline"
      elif [ "$until_deletion" -le 0 ]; then
        break
      elif ! is_running "$2"; then
        step=$((until_deletion < step ? until_deletion : step))
      elif [ "$until_stop" -gt 0 ]; then
        step=$((until_stop < step ? until_stop : step))
      else
        stop_unused "$@" "$(cat "$2/watchdog") watchdog suspending"
        step=1
      fi
    fi
    BEACHSIDE_MACHINE=alarm.$1 sleep "$step"
  done
  discard "$@"
}
