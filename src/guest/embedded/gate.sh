# shellcheck shell=sh disable=SC2154
# The lock around a sandbox's set-up. Making a link is atomic, so the first to make one decides.

# bs_give_up OWNER
bs_give_up() {
  case $1 in
  retry-*) ln -s gone "$bs_gate.$1" && rm -f "$bs_gate.owner" ;;
  *) ln -s abandoned "$bs_gate.end" ;;
  esac
}

# bs_pass STEP OWNER HOLD_SECONDS
bs_pass() {
  # Outside the directory of this sandbox's records, whose contents are swept after a day.
  bs_gate=${bs_kept%/*}/set-up.$bs_sandbox bs_tries=$(($3 * 10))
  bs_make_root "$bs_kept"
  if [ "$(readlink "$bs_gate.owner")" = "$2" ]; then
    case $1 in
    beat) touch "$bs_gate.beat" ;;
    open) ln -s open "$bs_gate.end" ;;
    abandon) bs_give_up "$2" ;;
    esac
  fi
  until readlink "$bs_gate.end"; do
    bs_owner=$(readlink "$bs_gate.owner")
    if [ -z "$bs_owner" ] && [ "$1" = take ]; then
      touch "$bs_gate.beat" && ln -s "$2" "$bs_gate.owner"
      bs_owner=$(readlink "$bs_gate.owner")
    fi
    case $bs_owner in
    '') echo free && return ;;
    "$2") echo mine && return ;;
    esac
    if [ "$(find "$bs_gate.beat" -mmin +1)" ] && bs_give_up "$bs_owner"; then continue; fi
    [ $((bs_tries -= 1)) -gt 0 ] || { echo taken && return; }
    sleep 0.1
  done
}
