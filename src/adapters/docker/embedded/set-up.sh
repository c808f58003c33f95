# shellcheck shell=sh
# set-up.sh STATE DEADLINE [MOUNT...]: runs as root, with the sandbox's variables on standard input.
# Prints the programs that the image lacks.
set -e
PATH=/usr/bin:/bin:$PATH
missing=
for program in cat chmod date ln mkdir mv rm sleep touch; do
  command -v "$program" >/dev/null || missing="$missing $program"
done
printf %s "$missing"
[ -z "$missing" ] || exit 0

cd "$1"
deadline=$2
shift 2
umask 077
cat >"env.$$"
# A line with no end means that the connection was cut.
read -r _ <"env.$$"
if [ ! -e deadline ]; then
  mv -f "env.$$" env
  mkdir -p shared
  # The image's user need not be root.
  chmod 755 .
  chmod 1777 shared
  [ $# = 0 ] || chmod a+rwx "$@"
  umask 0
  echo "$deadline" >"deadline.$$"
  ln "deadline.$$" deadline 2>/dev/null || [ -e deadline ]
fi
rm -f "env.$$" "deadline.$$"
