# shellcheck shell=sh
# Ends a machine from the host. It is shell so that it can also run once no client is left.
#
# A machine's processes carry BEACHSIDE_MACHINE=MARK in their environment. Under bubblewrap only
# its first process and its helpers do, since the rest end with the first.

# marked MARK: prints the process ids. In enter.sh the mark is still another variable's value.
marked() {
  if [ -r /proc/self/environ ]; then
    grep -lszxE "(BEACHSIDE_[0-9]+=)?BEACHSIDE_MACHINE=$1" /proc/[0-9]*/environ | cut -d / -f 3
  else
    ps -axEww -o pid= -o command= | awk -v mark="$1" 'index($0, "BEACHSIDE_MACHINE=" mark) { print $1 }'
  fi
}

# is_alive PID IDENTITY: the same test as in identity.ts.
is_alive() {
  [ "$2" != alive ] || {
    kill -0 "$1" 2>/dev/null
    return
  }
  { read -r boot </proc/sys/kernel/random/boot_id && read -r stat <"/proc/$1/stat"; } 2>/dev/null || return
  # shellcheck disable=SC2086 # Split into fields on purpose.
  set -- "$2" ${stat##*) }
  [ "$2" != Z ] && [ "$1" = "$boot.${21}" ]
}

# signal_marked MARK SIGNAL: fails if there was nobody to signal.
signal_marked() {
  pids=$(marked "$1")
  [ -n "$pids" ] || return
  # shellcheck disable=SC2086 # One argument for each id.
  kill -s "$2" $pids 2>/dev/null || :
}

# stop MARK DIRECTORY: returns once its processes are gone, or after some 10 seconds.
stop() {
  rm -f "$2/booted" "$2/frozen"
  tries=0
  if read -r pid identity 2>/dev/null <"$2/init" && is_alive "$pid" "$identity"; then
    kill -s KILL "$pid"
    while is_alive "$pid" "$identity" && [ $((tries += 1)) -lt 500 ]; do sleep 0.01; done
  fi
  while signal_marked "$1" KILL && [ $((tries += 1)) -lt 1000 ]; do sleep 0.01; done
  rm -f "$2/init"
}

# remove_tree DIRECTORY: also what a guest has made read-only. Neither tool follows links.
remove_tree() {
  rm -rf "$1" 2>/dev/null || {
    chmod -R u+rwx "$1" 2>/dev/null
    rm -rf "$1"
  }
}

# tether MARK DIRECTORY: stops the machine when input ends, as it does when the parent dies.
tether() {
  read -r _
  stop "$1" "$2"
}
