# shellcheck shell=sh disable=SC2154
# The claims of runtime/claims.py, in the directories of runtime/places.py.

bs_uid=$(id -u)
if [ -z "$bs_records" ]; then
  bs_records=.local/state/beachside
  [ ! -w /var/tmp ] || bs_records=/var/tmp/.beachside-records-$bs_uid
fi
case $bs_records in
/*) bs_kept=$bs_records/$bs_sandbox ;;
*) bs_kept=$bs_home/$bs_records/$bs_sandbox ;;
esac
bs_temp=${TMPDIR:-/tmp}/.beachside-$bs_uid/$bs_sandbox
bs_spare=/dev/shm/.beachside-$bs_uid/$bs_sandbox

# bs_make_root ROOT: also puts back one that a command has removed or closed.
bs_make_root() {
  [ -w "$1" ] && [ -x "$1" ] && [ -r "$1" ] && return
  chmod 700 "${1%/*}" "$1"
  (umask 077 && mkdir -p "$1") || return
  case $1 in "$bs_home"/*) echo '*' >"${1%/*}/.gitignore" ;; esac
  return 0
}

# bs_read NAME: sets bs_print, bs_state and bs_rest, or fails if there is no such claim.
bs_read() {
  bs_text=
  for bs_place in "$bs_kept" "$bs_temp" "$bs_spare"; do
    [ -L "$bs_place/$1" ] || continue
    bs_text=$(readlink "$bs_place/$1")
    case ${bs_text#* } in run | shell\ *) ;; *) break ;; esac
  done
  bs_print=${bs_text%% *} bs_rest=${bs_text#* }
  bs_state=${bs_rest%% *} bs_rest=${bs_rest#* }
  [ -n "$bs_text" ]
}

# bs_link NAME TEXT: fails with 1 if the name is taken, and with 2 if it cannot be made anywhere.
bs_link() {
  bs_made='' bs_copies=0
  for bs_place in "$bs_kept" "$bs_temp" "$bs_spare"; do
    if [ $bs_copies -lt 2 ] && bs_make_root "$bs_place" && ln -s -- "$2" "$bs_place/$1"; then
      bs_copies=$((bs_copies + 1))
      [ $bs_copies = 2 ] || bs_made=$bs_place/$1
    elif [ -L "$bs_place/$1" ]; then
      [ -z "$bs_made" ] || rm -f "$bs_made"
      return 1
    fi
  done
  [ $bs_copies -gt 0 ] || return 2
}

# bs_settle NAME TEXT
bs_settle() {
  bs_copies=0
  for bs_place in "$bs_kept" "$bs_temp" "$bs_spare"; do
    [ $bs_copies -lt 2 ] && bs_make_root "$bs_place" && ln -s -- "$2" "$bs_place/$1.$$" &&
      mv -f "$bs_place/$1.$$" "$bs_place/$1" && bs_copies=$((bs_copies + 1))
  done
}

bs_drop() {
  rm -f "$bs_kept/$1" "$bs_temp/$1" "$bs_spare/$1"
}

# bs_identify PID: sets bs_identity to the pid and its start time, which no later process shares.
bs_identify() {
  bs_stat=
  read -r bs_stat <"/proc/$1/stat" || return
  # shellcheck disable=SC2086 # Split into fields on purpose.
  set -- "${bs_stat%% *}" ${bs_stat##*) }
  [ "$2" != Z ] && bs_identity="$1 ${21}"
}

# bs_take ID FINGERPRINT: claims the id for this shell. Fails as bs_link does.
bs_take() {
  ! bs_read "$1" || return 1
  bs_identify self || bs_identity="$(exec sh -c 'echo $PPID') -"
  bs_link "$1" "$2 shell $bs_identity"
}

# bs_look ID: as bs_read, but work under way is "running", or "lost" if its shell has gone.
bs_look() {
  bs_read "$1" || return
  case $bs_state in run | shell) ;; *) return 0 ;; esac
  case $bs_state:$bs_rest in
  run:*) ;;
  *-) kill -0 "${bs_rest% *}" ;;
  *) bs_identify "${bs_rest% *}" && [ "$bs_identity" = "$bs_rest" ] ;;
  esac && bs_state=running && return
  # It may have finished since the first look.
  bs_read "$1" || return
  case $bs_state in shell) bs_state=lost ;; esac
}

# bs_await ID FINGERPRINT SECONDS: waits while it is running. bs_state may also be absent or conflict.
bs_await() {
  bs_waited=0
  while bs_look "$1" || ! bs_state=absent; do
    [ "$2" = - ] || [ "$2" = "$bs_print" ] || [ "$bs_state" = barred ] || bs_state=conflict
    [ "$bs_state" = running ] && [ $bs_waited -lt $(($3 * 100)) ] || return 0
    bs_step=$((bs_waited < 20 ? 1 : 5))
    sleep "0.0$bs_step"
    bs_waited=$((bs_waited + bs_step))
  done
}

# bs_once ID FINGERPRINT FUNCTION: answers with what the function printed, now or the first time.
# That is `ok` or `error REASON [partial]`. Without a fingerprint, pass "-".
bs_once() {
  bs_take "$1" "$2"
  case $? in
  0)
    bs_outcome=$("$3")
    bs_why=${bs_outcome#error }
    case $bs_outcome in
    ok) bs_settle "$1" "$2 done null" ;;
    error*partial) bs_settle "$1" "$2 failed {\"reason\":\"${bs_why% *}\",\"partial\":true}" ;;
    error*) bs_settle "$1" "$2 failed {\"reason\":\"$bs_why\"}" ;;
    esac
    bs_answer "${bs_outcome:-error lost}"
    ;;
  2) bs_answer error unwritable ;;
  esac
  bs_await "$1" "$2" 1
  bs_why=${bs_rest#*:\"}
  case $bs_state:$bs_rest in
  done:*) bs_answer ok ;;
  failed:*partial*) bs_answer error "${bs_why%%\"*}" partial ;;
  failed:*) bs_answer error "${bs_why%%\"*}" ;;
  absent:*) bs_answer error lost ;;
  esac
  bs_answer error "$bs_state"
}

# bs_bar ID NAME: NAME is the id, or the id and a sender.
bs_bar() {
  [ ! -e "$bs_home/.beachside/$bs_sandbox/claims/$1/claim" ] || bs_answer arrived
  bs_link "$2" "- barred" || [ $? = 1 ] || bs_answer unwritable
  ! bs_read "$1" || [ "$bs_state" = barred ] || bs_answer arrived
  bs_answer barred
}
