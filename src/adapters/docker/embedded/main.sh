# shellcheck shell=sh disable=SC2317
# main.sh FILE DEADLINE: a container's first process, which stops it by exiting when its time is up.
# DEADLINE holds until FILE exists. Signals from inside cannot end it, and its waiting reaps orphans.
exec </dev/null >/dev/null 2>&1
# PID 1 receives only the signals that it handles, and shells handle SIGINT by default.
trap '' INT
PATH=/usr/bin:/bin:$PATH
file=$1 line=$2 used='' now='' had_file=''

# shellcheck disable=SC2086 # The line is split into fields on purpose.
look() {
  before=$now
  now=$(date +%s) || return
  # A start counts as use. So does a long gap, which means that the computer and its clients slept.
  if [ $((now - ${before:-0})) -gt 120 ]; then
    used=$now
    touch -c "$file"
  fi
  if read -r saved <"$file" && changed=$(date -r "$file" +%s); then
    line=$saved used=$changed had_file=yes
  elif [ "$had_file" ]; then
    echo "$line" >"$file"
  fi
  set -- $line
  case $1 in
    lease) [ "$now" -gt $((used + $2)) ] ;;
    *) [ "${now}000" -gt "$1" ] ;;
  esac && exit 0
}

while :; do
  # Without `command eval`, a fork that fails would end the shell.
  command eval look
  command eval 'sleep 2 & wait'
done
