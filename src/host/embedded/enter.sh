# shellcheck shell=sh
# enter.sh DIRECTORY PROGRAM [ARGUMENT...]
#
# Under bubblewrap this shell stays in the host's process space and only its child is in the guest's,
# so a guest can neither see nor freeze what reports its exit status. The child's variables arrive
# disguised, which keeps one such as LD_PRELOAD away from the programs that run on the host.
trap : HUP INT QUIT TERM USR1 USR2
exec 3>&2 2>/dev/null
(
  exec 2>&3 3>&-
  cd -- "$1" || exit 126
  shift
  eval "$BEACHSIDE_EXPORTS"
  unset BEACHSIDE_EXPORTS OLDPWD
  exec "$@"
)
exit
