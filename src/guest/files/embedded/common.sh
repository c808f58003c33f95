# shellcheck shell=sh disable=SC2154,SC2034
# A failure is answered as `error WHY`, with an errno's name or the C library's text for it.

export LC_ALL=C

# bs_try COMMAND...: answers with the reason if it fails. Its output goes to descriptor 3.
bs_try() {
  bs_said=$("$@" 2>&1 >&3) && return
  bs_said=${bs_said##*: }
  case $bs_said in
  '' | *[!-A-Za-z\ /]*) bs_said=EIO ;;
  esac
  bs_fail "$bs_said"
}

bs_fail() {
  [ -z "${bs_temporary-}" ] || rm -f "$bs_temporary"
  bs_answer error "$1"
}

# bs_locate PATH: sets bs_path to an absolute one, which no tool takes for an option.
bs_locate() {
  case $1 in
  /*) bs_path=$1 ;;
  *) bs_path=$bs_home/$1 ;;
  esac
}

# bs_spool COMMAND...: answers with its output attached.
bs_spool() {
  bs_temporary=$bs_scratch-$$
  umask 077
  true >"$bs_temporary" || bs_temporary=/dev/shm/${bs_temporary##*/}
  true >"$bs_temporary" || bs_fail ENOSPC
  bs_try "$@" 3>"$bs_temporary"
  bs_size=$(($(wc -c <"$bs_temporary")))
  [ "$bs_size" -le "${bs_most:-$bs_size}" ] || bs_fail EOVERFLOW
  echo ok
  bs_attach "$bs_temporary" "$bs_size"
  rm -f "$bs_temporary"
}

# bs_python SOURCE ARGUMENT...
bs_python() {
  command -v python3 >/dev/null || {
    echo python >&2
    return 1
  }
  python3 -I -S -X utf8 -c "$@"
}

exec 3>/dev/null
