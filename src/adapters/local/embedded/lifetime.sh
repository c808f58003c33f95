# shellcheck shell=sh
# Follows the host's machine.sh. Each function takes MARK DIRECTORY TRASH.

# wake: makes the watchdog read the deadline again.
wake() {
  signal_marked "alarm.$1" KILL || :
}

# discard: safe to repeat, and to run beside itself.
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

# watchdog: discards the sandbox after its deadline, or once someone deletes its directory. It
# sleeps in short steps because sleep does not count the time for which a laptop is suspended.
watchdog() {
  while [ -d "$2" ]; do
    deadline=
    read -r deadline <"$2/deadline"
    case $deadline in
      '' | *[!0-9]*) left=10 ;;
      *) left=$((deadline / 1000 + 1 - $(date +%s))) ;;
    esac
    [ "$left" -gt 0 ] || break
    BEACHSIDE_MACHINE=alarm.$1 sleep $((left < 10 ? left : 10))
  done
  discard "$@"
}
