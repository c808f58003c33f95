# shellcheck shell=sh
# A guest's first process. Signals from inside cannot end it, and its waiting reaps orphans.
# It applies those of the network's files that are there. See network.ts.
files=/etc/beachside
[ ! -e $files/routes ] || ip -batch $files/routes || exit
[ ! -e $files/nftables ] || nft -f $files/nftables || exit

companion() {
  exec >/dev/null 4<&-
  [ -e $files/dnsmasq ] || exec sleep 86400 2>/dev/null
  dnsmasq --no-daemon --conf-file=$files/dnsmasq
  sleep 1
}

companion &
while [ -e $files/dnsmasq ] && ! grep -q ':0035 ' /proc/net/udp; do
  # If dnsmasq has exited, it has already printed the reason.
  kill -0 $! 2>/dev/null || exit
  sleep 0.01
done

echo ready
exec </dev/null >/dev/null 2>&1 4<&-
while :; do
  wait
  companion &
done
