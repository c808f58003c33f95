#!/bin/sh
# Installs the programs that the tests need, or prints the command that does.
set -eu
missing=
for need in bwrap:bubblewrap slirp4netns ip:iproute2 nft:nftables dnsmasq:dnsmasq-base busybox dash zsh python3 perl nsenter:util-linux shellcheck mypy flake8 chromium tmux podman crun catatonit openssl; do
  PATH=$PATH:/usr/sbin command -v "${need%:*}" >/dev/null || missing="$missing ${need#*:}"
done
[ -n "$missing" ] || exit 0

install="apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends$missing"
if command -v apt-get >/dev/null; then
  echo "Installing$missing" >&2
  if [ "$(id -u)" = 0 ]; then exec sh -c "$install >/dev/null"; fi
  if sudo -n true 2>/dev/null; then exec sudo sh -c "$install >/dev/null"; fi
fi
printf 'The tests need more programs. On Debian, run:\n\n  sudo apt-get install%s\n' "$missing" >&2
exit 1
