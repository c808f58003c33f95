# shellcheck shell=sh disable=SC2154,SC2034
# These act on bs_path.

# bs_facts [-L]: sets bs_found to the mode in hex, the size, the time of change and the inode.
bs_facts() {
  bs_found=$(stat "$@" -c '%f %s %.3Y %i' "$bs_path" || stat "$@" -f '%Xp %z %m %i' "$bs_path")
}

bs_describe() {
  bs_facts "$@" && bs_answer ok "$bs_found"
  bs_said=$(ls -d "$@" "$bs_path" 2>&1)
  bs_why=$(bs_errno "${bs_said##*: }")
  case $bs_why in ENOENT | ENOTDIR) bs_answer ok ;; esac
  bs_fail "$bs_why"
}

# bs_read_range OFFSET LENGTH: the last byte of its base64 says whether the read worked.
bs_read_range() {
  # Opening a FIFO or a device could block, or never end.
  [ ! -d "$bs_path" ] || bs_fail EISDIR
  [ -f "$bs_path" ] || [ ! -e "$bs_path" ] || bs_fail ENOTSUP
  bs_try head -c 1 "$bs_path"
  bs_facts -L || bs_fail ENOENT
  printf 'ok %s ' "$bs_found"
  { dd bs=1 skip="$1" count=0 && head -c "$2" && printf y || printf n; } <"$bs_path" |
    base64 | tr -d '\r\n'
  echo
}

bs_entries() {
  for bs_name in * .[!.]* ..?*; do
    [ "$bs_name" != .beachside ] || [ "$PWD" != "$bs_home" ] || continue
    if [ -L "./$bs_name" ]; then
      bs_type=l
    elif [ -d "./$bs_name" ]; then
      bs_type=d
    elif [ -f "./$bs_name" ]; then
      bs_type=f
    elif [ -e "./$bs_name" ]; then
      bs_type=o
    else
      continue
    fi
    printf '%s%s\0' "$bs_type" "$bs_name" || return
  done
}

bs_list() {
  bs_try ls "$bs_path/."
  cd "$bs_path" || bs_fail EACCES
  umask 077
  bs_temporary=$bs_scratch-$$
  bs_entries >"$bs_temporary" || {
    rm -f "$bs_temporary"
    bs_temporary=/dev/shm/${bs_temporary##*/}
    bs_entries >"$bs_temporary" || bs_fail ENOSPC
  }
  echo ok
  bs_attach "$bs_temporary" $(($(wc -c <"$bs_temporary")))
  rm -f "$bs_temporary"
}
