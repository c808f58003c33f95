# shellcheck shell=sh disable=SC2154
# A file is filled beside its destination and then given its name, so it is never seen half written.
# The client supplies bs_fill FILE and bs_on_object_mount PATH.

# bs_check PATH OVERWRITE PARENTS: sets bs_path to the file to replace, or answers why not.
bs_check() {
  bs_locate "$1"
  [ ! -d "$bs_path" ] || bs_fail EISDIR
  case $bs_path in */ | */. | */..) bs_fail EISDIR ;; esac
  if [ -e "$bs_path" ] || [ -L "$bs_path" ]; then
    [ "$2" = true ] || bs_fail EEXIST
    [ ! -L "$bs_path" ] || bs_follow
    [ ! -e "$bs_path" ] || [ -f "$bs_path" ] || bs_fail special
    [ ! -e "$bs_path" ] || [ -w "$bs_path" ] || bs_fail EACCES
  fi
  bs_parent=${bs_path%/*}/
  [ -d "$bs_parent" ] || [ "$3" = true ] || bs_try ls -d "$bs_parent"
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

# bs_write PATH OVERWRITE PARENTS MODE SIZE IS_STREAM
bs_write() {
  bs_check "$1" "$2" "$3"
  bs_mode=$4 bs_in_place=
  if bs_on_object_mount "$bs_path"; then
    [ "$2 $4 $6" = "true - false" ] || bs_fail mount
    bs_in_place=yes
  fi
  [ -d "$bs_parent" ] || bs_make_parents
  if [ "$bs_in_place" ]; then
    bs_said=$(bs_fill "$bs_path" 2>&1) || bs_answer error EIO partial
    bs_answer ok
  fi
  [ "$bs_mode" != - ] || [ ! -e "$bs_path" ] || bs_mode=$(stat -c %a "$bs_path" || stat -f %Lp "$bs_path")
  [ "$bs_mode" != - ] || bs_mode=644
  bs_temporary=$bs_parent.beachside-${bs_dir##*/}
  umask 077
  bs_try bs_fill "$bs_temporary"
  [ $(($(wc -c <"$bs_temporary"))) = "$5" ] || bs_fail EIO
  bs_try chmod "$bs_mode" "$bs_temporary"
  if [ "$2" = true ]; then
    bs_try mv -f "$bs_temporary" "$bs_path"
  else
    # Unlike a rename, a link fails if the name has been taken since the check.
    bs_try link "$bs_temporary" "$bs_path"
    rm -f "$bs_temporary"
  fi
  bs_answer ok
}

# `mkdir` says "File exists" of a file that stands where a directory should.
bs_make_parents() {
  bs_said=$(ls -d "$bs_parent" 2>&1)
  case $bs_said in *': Not a directory') bs_fail ENOTDIR ;; esac
  bs_try mkdir -p "$bs_parent"
}

# bs_store FILE: saves its input. Not a redirection, whose errors each shell words in its own way.
bs_store() {
  tee "$1" >/dev/null
}
