# relay.pl PORT: joins standard input and output to a loopback port. One byte says it connected.
# A shell cannot do this: it can neither close half of a socket nor turn off Nagle's delay.
use strict;
use Socket qw(:DEFAULT IN6ADDR_LOOPBACK IPPROTO_TCP TCP_NODELAY);

sub dial {
  my ($family, $address) = @_;
  my $socket;
  return socket($socket, $family, SOCK_STREAM, 0) && connect($socket, $address) && $socket;
}

sub copy {
  my ($from, $to) = @_;
  while (sysread $from, my $bytes, 1 << 18) {
    substr($bytes, 0, syswrite($to, $bytes) // return, '') while length $bytes;
  }
}

my $port = shift;
my $guest = dial(AF_INET, pack_sockaddr_in($port, INADDR_LOOPBACK))
  || dial(AF_INET6, pack_sockaddr_in6($port, IN6ADDR_LOOPBACK))
  || exit 1;
setsockopt $guest, IPPROTO_TCP, TCP_NODELAY, 1;

if (fork // exit 1) {
  close STDOUT;
  copy(\*STDIN, $guest);
  shutdown $guest, SHUT_WR;
  wait;
} else {
  close STDIN;
  syswrite STDOUT, '+';
  copy($guest, \*STDOUT);
}
