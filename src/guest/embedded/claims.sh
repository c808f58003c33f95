# shellcheck shell=sh disable=SC2154
# Work runs once because only one arrival can create its claim. Under ~/.beachside/SANDBOX:
#
#   claims/ID/        private; whatever the work needs to keep
#   claims/ID/claim   one line: the pid that does the work, then words of the claimant's choosing
#   hours/HOUR        the ids first seen in that hour, so that expiry never has to list the claims
#
# The client's clock only names the lists. Their age is judged by the guest's.

# bs_prepare ID: makes the directory, names it in bs_dir, and has it removed after a quiet day.
bs_prepare() {
  bs_dir=$bs_root/claims/$1
  [ -d "$bs_dir" ] && return
  # shellcheck disable=SC2174
  mkdir -p -m 700 "$bs_dir" "$bs_root/hours" || return
  if [ ! -e "$bs_root/hours/$bs_hour" ]; then
    echo '*' >"$bs_home/.beachside/.gitignore"
    (bs_sweep &) >/dev/null 2>&1
  fi
  echo "$1" >>"$bs_root/hours/$bs_hour"
}

# Runs once an hour at most. A claim that is in use, or changed within the day, is listed afresh.
bs_sweep() {
  cd "$bs_root" && touch -d "@$(($(date +%s) - 86400))" yesterday || return
  for bs_list in hours/*; do
    [ -f "$bs_list" ] || continue
    # shellcheck disable=SC3013
    [ "$bs_list" -ot yesterday ] || continue
    # shellcheck disable=SC2094
    while read -r bs_old; do
      bs_pid=
      read -r bs_pid _ <"claims/$bs_old/claim"
      # shellcheck disable=SC3013
      if [ "claims/$bs_old" -nt yesterday ] || { [ ! -e "claims/$bs_old/result" ] && kill -0 "$bs_pid"; }; then
        echo "$bs_old" >>"hours/$bs_hour"
      else
        echo "claims/${bs_old:-none}"
      fi
    done <"$bs_list" | xargs rm -rf "$bs_list"
  done
  find /tmp/ -maxdepth 1 -type f -name '.beachside-*' -mmin +1440 -exec rm -f {} +
}
