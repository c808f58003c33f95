# shellcheck shell=sh disable=SC2154
# Finds Python and the helper, and runs one of its calls. Follows prelude.sh.

# bs_locate NAME: the helper's directory is named for its contents, so versions never mix.
bs_locate() {
  bs_python=$(command -v python3) || bs_answer '{"answer":"no-python"}'
  bs_helper=$bs_home/.beachside/$1
}

# bs_install NAME SOURCE...: no file is ever seen half written, even with several installs at once.
bs_install() {
  [ -e "$bs_helper/ready" ] && return
  bs_draft=$bs_helper/draft.$$
  # shellcheck disable=SC2174
  mkdir -p -m 700 "$bs_draft" || return
  while [ $# -gt 0 ]; do
    printf %s "$2" >"$bs_draft/$1" || return
    shift 2
  done
  mv -f "$bs_draft"/* "$bs_helper" && rmdir "$bs_draft" && true >"$bs_helper/ready"
}

# bs_inherit ENV_FILE: sets up the variables that a process starts with.
bs_inherit() {
  PATH=$bs_user_path
  # shellcheck disable=SC1090
  [ ! -f "$bs_home/$1" ] || . "$bs_home/$1"
  export BEACHSIDE_LC_CTYPE="${LC_CTYPE-}"
}

# bs_call ID VERB ARGUMENT...: -I and -S keep the user's Python settings out, and save time.
bs_call() {
  bs_dir=$bs_root/claims/$1
  shift
  "$bs_python" -I -S -c 'import sys
if sys.version_info < (3, 8): sys.exit(print("{\"answer\":\"no-python\"}"))
sys.path.append(sys.argv[1]); import calls; calls.main(*sys.argv[2:])' "$bs_helper" "$bs_dir" "$@"
}
