# shellcheck shell=sh
# Ends the processes that have files open for writing under the mounts in "$@", and writes the
# mounts out. Some volumes store a file only when it is closed.

writers() {
  for mount; do
    real=$(cd "$mount" && pwd -P) || continue
    # shellcheck disable=SC2012 # BusyBox's find cannot match a link's target.
    QUOTING_STYLE=literal ls -l /proc/[0-9]*/fd 2>/dev/null | while IFS= read -r line; do
      case $line in
        /proc/*) pid=${line#/proc/} ;;
        l?w*" -> $real/"*) echo "${pid%%/*}" ;;
      esac
    done
  done
}

tries=0
while pids=$(writers "$@"); [ -n "$pids" ]; do
  # shellcheck disable=SC2086 # One word for each process.
  case $tries in
    0) kill -TERM $pids 2>/dev/null ;;
    100)
      echo "these processes go on writing:" $pids >&2
      exit 1
      ;;
    [5-9]?) kill -KILL $pids 2>/dev/null ;;
  esac
  tries=$((tries + 1))
  sleep 0.1
done
exec sync -f "$@"
