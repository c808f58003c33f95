# shellcheck shell=sh disable=SC2154

# bs_sweep HOUR: once in each hour, removes what runtime/sweep.py would.
bs_sweep() {
  [ ! -L "$bs_temp/swept-$1" ] && bs_make_root "$bs_temp" && ln -s x "$bs_temp/swept-$1" || return 0
  bs_pattern='.beachside-????????????????????????'
  find /tmp/ -maxdepth 1 -type f \( -name "$bs_pattern" -o -name "$bs_pattern.*" \) -mmin +60 -exec rm -f {} + >/dev/null &
  find "$bs_kept" "$bs_temp" "$bs_spare" -mindepth 1 -maxdepth 1 -mmin +1440 | while read -r bs_file; do
    bs_old=${bs_file##*/}
    { bs_look "${bs_old%%.*}" && [ "$bs_state" = running ]; } || rm -rf "$bs_file"
  done >/dev/null &
}
