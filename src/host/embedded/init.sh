# shellcheck shell=sh
# A guest's first process. Signals from inside cannot end it, and its waiting reaps orphans.
echo ready
exec </dev/null >/dev/null 2>&1 4<&-
while :; do
  sleep 86400 &
  wait
done
