# shellcheck shell=sh disable=SC2154
# The client supplies bs_discard, which removes what it uploaded.

# bs_start ID FINGERPRINT BAR CWD PROGRAM: BAR is the name under which a keyed call can be barred.
bs_start() {
  for bs_tool in setsid base64 mkdir sleep cat wc readlink; do
    command -v $bs_tool >/dev/null || { bs_discard && bs_answer tool $bs_tool; }
  done
  if bs_read "$1" || [ -e "$bs_home/.beachside/$bs_sandbox/claims/$1/claim" ]; then
    # A replayed request shares the first request's uploads. A repeat with the same key has its own.
    [ "$bs_state" = shell ] || bs_discard
    return
  fi
  case $4 in
  /*) bs_cwd=$4 ;;
  *) bs_cwd=$bs_home/$4 ;;
  esac
  if [ -d "$bs_cwd" ] && [ -x "$bs_cwd" ]; then
    bs_said=$(bs_detach "$5")
    [ -z "$bs_said" ] || bs_answer "$bs_said"
    return
  fi
  bs_why=ENOENT
  [ ! -e "$bs_cwd" ] || bs_why=ENOTDIR
  [ ! -d "$bs_cwd" ] || bs_why=EACCES
  bs_why="{\"reason\":\"cwd\",\"errno\":\"$bs_why\"}"
  bs_discard
  # A keyed call leaves its key free for another try. Any other refusal is recorded, so that a
  # replay cannot run the command.
  [ "$3" = "$1" ] || bs_answer failed "$bs_why"
  bs_link "$1" "$2 failed $bs_why"
}

# The program goes in a variable, out of sight of `pkill -f`. Busybox has no -f, but forks for a group leader.
# shellcheck disable=SC2016
bs_detach() {
  export PATH bs_user_path bs_home bs_kept bs_temp bs_spare bs_salt bs_cwd bs_env_file bs_p="$1"
  set -- /bin/sh -c 'eval "$bs_p"'
  setsid -f "$@" || exec setsid setsid "$@"
}

# bs_report ID FINGERPRINT BAR HOLD: answers with the claim, and attaches any output.
bs_report() {
  bs_await "$1" "$2" "$4"
  if [ "$bs_state" = lost ]; then
    bs_mark_of "$1"
    bs_end 1 || bs_answer survivors
    bs_answer ended lost 0 - 0 0
  fi
  if [ "$bs_state" = absent ]; then
    [ ! -e "$bs_home/.beachside/$bs_sandbox/claims/$1/claim" ] || bs_answer former
    [ "$3" = "$1" ] || ! bs_read "$3" || bs_answer barred
    bs_answer absent
  fi
  echo "$bs_state $bs_rest"
  [ "$bs_state" = ended ] || return 0
  for bs_place in "$bs_temp" "$bs_spare" "$bs_kept"; do
    for bs_file in "$bs_place/$1.once" "$bs_place/$1.out"; do
      [ ! -f "$bs_file" ] || { bs_attach "$bs_file" $(($(wc -c <"$bs_file"))) && return; }
    done
  done
}

# bs_release ID...
bs_release() {
  for bs_old in "$@"; do set -- "$@" "$bs_temp/$bs_old.once" "$bs_spare/$bs_old.once" "$bs_kept/$bs_old.once" && shift; done
  [ $# = 0 ] || rm -f "$@"
}

# bs_purge SPARED
bs_purge() {
  for bs_file in "$bs_temp"/*.once "$bs_spare"/*.once "$bs_kept"/*.once; do
    bs_old=${bs_file##*/}
    case $1 in *"${bs_old%.once}"*) ;; *) rm -f "$bs_file" ;; esac
  done
  bs_answer ok
}
