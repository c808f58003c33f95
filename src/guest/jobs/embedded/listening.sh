# shellcheck shell=sh

# bs_listens PORT. The kernel's table is asked where there is one, so that the server sees no probe.
bs_listens() {
  if [ -r /proc/net/tcp ]; then
    grep -qsE "^ *[0-9]+: [0-9A-F]+:$(printf %04X "$1") [0-9A-F:]+ 0A " /proc/net/tcp /proc/net/tcp6
  else
    nc -z localhost "$1" >/dev/null
  fi
}

# bs_await_port PORT SECONDS
bs_await_port() {
  bs_until=$(($(date +%s) + $2))
  until bs_listens "$1"; do
    [ "$(date +%s)" -lt $bs_until ] || bs_answer no
    sleep 0.05
  done
  bs_answer yes
}
