# shellcheck shell=bash
# relay.bash PORT: joins standard input and output to a loopback port. One byte says it connected.
{ exec 3<>"/dev/tcp/127.0.0.1/$1"; } 2>/dev/null || exec 3<>"/dev/tcp/::1/$1" || exit
printf +
cat <&0 >&3 2>/dev/null &
cat <&3
kill $! 2>/dev/null
