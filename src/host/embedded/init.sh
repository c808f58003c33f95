# shellcheck shell=sh
# A guest's first process. Signals from inside cannot end it, and its waiting reaps orphans.
# Its argument, if any, holds the routes to add.
[ -z "$1" ] || echo "$1" | ip -batch - || exit
echo ready
exec </dev/null >/dev/null 2>&1 4<&-
while :; do
  sleep 86400 &
  wait
done
