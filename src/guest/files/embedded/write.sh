# shellcheck shell=sh disable=SC2154,SC2034
# A file is filled beside its destination and then given its name, so it is never seen half written.
# The client supplies bs_fill, which prints the bytes that came with the call.

# bs_check OVERWRITE PARENTS MAY_BE_IN_PLACE MOUNT...: resolves bs_path to the file to replace, or
# answers why it cannot be written.
bs_check() {
  [ ! -d "$bs_path" ] || bs_fail EISDIR
  case $bs_path in */ | */. | */..) bs_fail EISDIR ;; esac
  if [ -e "$bs_path" ] || [ -L "$bs_path" ]; then
    [ "$1" = true ] || bs_fail EEXIST
    [ ! -L "$bs_path" ] || bs_follow
    [ ! -e "$bs_path" ] || [ -f "$bs_path" ] || bs_fail ENOTSUP
    [ ! -e "$bs_path" ] || [ -w "$bs_path" ] || bs_fail EACCES
  fi
  bs_parent=${bs_path%/*}/ bs_near=$bs_path
  [ -d "$bs_parent" ] || [ "$2" = true ] || bs_try ls -d "$bs_parent"
  until [ -d "$bs_near/" ]; do
    [ "$bs_near" = "$bs_path" ] || [ ! -e "$bs_near" ] || bs_fail ENOTDIR
    bs_near=${bs_near%/*}
  done
  bs_may_be_in_place=$3 bs_in_place=''
  shift 3
  for bs_mount in "$@"; do
    case $(cd -P "$bs_near/" && pwd)/ in "${bs_mount%/}"/*) bs_in_place=yes ;; esac
  done
  [ -z "$bs_in_place" ] || [ "$bs_may_be_in_place" = true ] || bs_fail mount
}

bs_follow() {
  bs_hops=0
  while [ -L "$bs_path" ]; do
    [ $((bs_hops += 1)) -le 40 ] || bs_fail ELOOP
    # The dot protects a name that ends in a newline.
    bs_target=$(readlink -n "$bs_path" && echo .)
    case $bs_target in
    /*) bs_path=${bs_target%.} ;;
    *) bs_path=${bs_path%/*}/${bs_target%.} ;;
    esac
  done
}

# bs_write ID OVERWRITE MODE SIZE
bs_write() {
  if [ ! -d "$bs_parent" ]; then
    bs_said=$(mkdir -p "$bs_parent" 2>&1)
    bs_first=${bs_parent#"$bs_near"/}
    [ ! -d "$bs_near/${bs_first%%/*}" ] || bs_partial=partial
    [ -d "$bs_parent" ] || bs_fail "$(bs_errno "${bs_said##*: }")"
  fi
  if [ "$bs_in_place" ]; then
    # A client that gives up removes its uploads, at any moment.
    bs_has_bytes "$4" || bs_fail abandoned
    bs_partial=partial
    bs_try bs_store "$bs_path"
    bs_has_bytes "$4" || bs_fail EIO
    bs_finish ok
  fi
  bs_mode=$3
  [ "$bs_mode" ] || [ ! -e "$bs_path" ] || bs_mode=$(stat -c %a "$bs_path" || stat -f %Lp "$bs_path")
  bs_temporary=$bs_parent.beachside-$1
  umask 077
  if [ "$bs_upload" ]; then bs_try mv "$bs_upload" "$bs_temporary"; else bs_try bs_store "$bs_temporary"; fi
  [ $(($(wc -c <"$bs_temporary"))) = "$4" ] || bs_fail EIO
  [ ! -e "$bs_path" ] || chown "$(stat -c %u:%g "$bs_path")" "$bs_temporary"
  bs_try chmod "${bs_mode:-644}" "$bs_temporary"
  if [ "$2" = true ]; then
    bs_try mv -f "$bs_temporary" "$bs_path"
  else
    # Unlike a rename, a link fails if the name has been taken since the check.
    bs_try link "$bs_temporary" "$bs_path"
  fi
  bs_finish ok
}

# bs_store FILE. Not a redirection, whose errors each shell words in its own way.
bs_store() {
  bs_contents | tee "$1" >/dev/null
}

bs_contents() {
  if [ "$bs_upload" ]; then cat "$bs_upload"; else bs_fill 2>/dev/null; fi
}

# bs_has_bytes SIZE
bs_has_bytes() {
  [ $(($(bs_contents | wc -c))) = "$1" ]
}

# bs_use_upload [ID]
bs_use_upload() {
  [ "$1" ] || return 0
  bs_upload=$bs_kept/$1.upload
  [ -e "$bs_upload" ] || bs_fail abandoned
}

# bs_open_upload ID IDLE_MINUTES: also leaves a process to remove it if its client falls silent.
bs_open_upload() {
  bs_make_root "$bs_kept"
  bs_try touch "$bs_kept/$1.upload"
  # A new shell, because a subshell would hold this request's output open.
  # shellcheck disable=SC2016
  sh -c 'trap "" HUP; while sleep 5 && [ -e "$1" ]; do find "$1" -mmin +"$2" -exec rm -f {} +; done' \
    beachside "$bs_kept/$1.upload" "$2" >/dev/null 2>&1 3>&- &
  bs_answer ok
}

# bs_write_piece ID OFFSET LENGTH: safe to repeat, since each try puts the same bytes in one place.
bs_write_piece() {
  bs_file=$bs_kept/$1.upload
  [ -e "$bs_file" ] || bs_fail abandoned
  touch -c "$bs_file"
  [ "$3" = 0 ] || bs_try bs_place "$2"
  bs_finish ok
}

bs_place() {
  { dd bs=1 seek="$1" count=0 conv=notrunc 2>/dev/null && bs_fill; } 1<>"$bs_file"
}

# bs_need_room BYTES: fails unless uploads have that much.
bs_need_room() {
  bs_free=$(df -Pk /tmp/ | { read -r _ && read -r _ _ _ bs_kib _ && echo "$bs_kib"; })
  [ "${bs_free:-$1}" -ge $(($1 / 1024)) ] || bs_fail ENOSPC
  bs_answer ok
}
