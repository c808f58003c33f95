# shellcheck shell=sh disable=SC2154

# bs_start ID FINGERPRINT HOLD CWD ENV_FILE PROGRAM
bs_start() {
  for bs_tool in setsid base64 mkdir sleep cat wc; do
    command -v $bs_tool >/dev/null || bs_refuse tool $bs_tool
  done
  bs_prepare "$1" || bs_refuse home
  case $4 in
  /*) bs_cwd=$4 ;;
  *) bs_cwd=$bs_home/$4 ;;
  esac
  bs_hold=$3
  if [ -d "$bs_cwd" ] && [ -x "$bs_cwd" ]; then
    bs_detach "$1" "$bs_home/$5" "$6" | read -r _ && bs_hold=0
    # A missing claim may also have been removed by the command itself, which proves nothing.
    [ -e "$bs_dir/claim" ] || [ ! -d "$bs_dir" ] || echo >"$bs_dir/probe" || bs_refuse home
  else
    bs_why=ENOENT
    [ ! -e "$bs_cwd" ] || bs_why=ENOTDIR
    [ ! -d "$bs_cwd" ] || bs_why=EACCES
    # A key stays free for another try. Otherwise the refusal is recorded, so that no replay runs.
    [ "$2" = - ] || [ -e "$bs_dir/claim" ] || bs_refuse cwd $bs_why
    bs_create "$bs_dir/claim" 0 - refused cwd $bs_why && bs_discard
  fi
  bs_await "$1" "$bs_hold"
  [ "$bs_kind" = refused ] || [ "$bs_print" = "$2" ] || bs_answer refused conflict
  # Whoever does not wait has not come for the output, which would then count as delivered.
  [ "$bs_kind" = refused ] || [ "$3" != 0 ] || bs_answer running
  bs_report "$1"
}

bs_refuse() {
  bs_discard
  bs_answer refused "$@"
}

# The program goes in a variable, out of sight of `pkill -f`. Busybox has no -f, but forks for a group leader.
# shellcheck disable=SC2016
bs_detach() {
  export PATH bs_user_path bs_dir bs_cwd bs_id="$1" bs_env_file="$2" bs_program="$3"
  set -- /bin/sh -c 'eval "$bs_program"' "$1"
  setsid -f "$@" || exec setsid setsid "$@"
}
