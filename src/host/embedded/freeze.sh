# shellcheck shell=sh
# Halts a guest's processes and lets them go on. A shell that saw its child stopped would take the
# terminal back, so parents stop before their children and go on after them.
#
# With MARK, the guest is what machine.sh finds by it. With an empty one, this runs inside the guest.

# members MARK: sets pids, with a space on each side of every id.
members() {
  pids=' '
  # shellcheck disable=SC2046 # One argument for each id.
  if [ -n "$1" ]; then set -- $(marked "$1"); else set -- /proc/[0-9]*; fi
  for pid; do
    case ${pid#/proc/} in 1 | "$$") ;; *) pids="$pids${pid#/proc/} " ;; esac
  done
}

# look_at PID: sets state and parent, or fails if it has gone.
look_at() {
  if [ -r /proc/self/stat ]; then
    read -r stat 2>/dev/null <"/proc/$1/stat" || return
  else
    stat=$(ps -o state= -o ppid= -p "$1") || return
  fi
  # shellcheck disable=SC2086 # Split into fields on purpose.
  set -- ${stat##*) }
  state=$1 parent=$2
}

# descend MARK ACTION: calls ACTION PID for each process, after its parent, with state set.
descend() {
  seen=' ' rounds=0 more=yes
  while [ "$more" ] && [ $((rounds += 1)) -lt 200 ]; do
    more=
    members "$1"
    for pid in $pids; do
      case $seen in *" $pid "*) continue ;; esac
      more=yes
      look_at "$pid" || continue
      case $pids in *" $parent "*) case $seen in *" $parent "*) ;; *) continue ;; esac ;; esac
      "$2" "$pid"
      seen="$seen$pid "
    done
  done
}

# halt PID: returns once it can run no more of its code. One that was stopped already is spared.
halt() {
  case $state in T*) spared="$spared$1 " ;; esac
  kill -s STOP "$1" 2>/dev/null || return 0
  looks=0
  while look_at "$1" && [ $((looks += 1)) -lt 20000 ]; do
    case $state in [RS]*) ;; *) break ;; esac
  done
}

enlist() {
  case " $spared " in *" $1 "*) ;; *) children_first="$1 $children_first" ;; esac
}

# freeze MARK: prints the ids of the processes that were stopped already, as by Ctrl-Z.
freeze() {
  spared=
  descend "$1" halt
  echo "$spared"
}

# thaw MARK SPARED
thaw() {
  spared=$2 children_first=
  descend "$1" enlist
  # shellcheck disable=SC2086 # One argument for each id.
  kill -s CONT $children_first 2>/dev/null || :
}

# hold MARK: freezes the guest until input ends, as it does when the client dies.
hold() {
  trap '' PIPE
  freeze "$1"
  read -r _
  thaw "$1" "$spared"
}
