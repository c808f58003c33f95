# shellcheck shell=sh disable=SC2154,SC2034
# A failure is answered as `error ERRNO`. The client supplies bs_errno MESSAGE.

export LC_ALL=C
bs_partial='' bs_parcels='' bs_temporary='' bs_upload=''

# bs_try COMMAND...: answers with the reason if it fails. Its output goes to descriptor 3.
bs_try() {
  bs_said=$("$@" 2>&1 >&3) || bs_fail "$(bs_errno "${bs_said##*: }")"
}

# bs_finish WORD...: answers, having removed whatever the call no longer needs.
bs_finish() {
  # shellcheck disable=SC2086 # The client gives a pattern for the parcels, with no spaces.
  [ -z "$bs_temporary$bs_upload$bs_parcels" ] || rm -f "$bs_temporary" "$bs_upload" $bs_parcels
  bs_answer "$@"
}

bs_fail() {
  # shellcheck disable=SC2086 # No word when it is empty.
  bs_finish error "$1" $bs_partial
}

# bs_locate PATH: sets bs_path to an absolute one, which no tool takes for an option.
bs_locate() {
  case $1 in
  /*) bs_path=$1 ;;
  *) bs_path=$bs_home/$1 ;;
  esac
}

exec 3>/dev/null
