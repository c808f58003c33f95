# shellcheck shell=sh disable=SC2154

# bs_under PATH MOUNT...: whether the path, with its links followed, is on one of the mounts.
bs_under() {
  bs_near=$1
  shift
  until [ -d "$bs_near/" ]; do bs_near=${bs_near%/*}; done
  bs_near=$(cd -P "$bs_near/" && pwd)/
  for bs_mount in "$@"; do
    case $bs_near in "${bs_mount%/}"/*) return 0 ;; esac
  done
  return 1
}
