#!/usr/bin/perl
# setsid [-f] [--] PROGRAM [ARGUMENT...], for macOS, which has the system call but not the program.
use strict;
use POSIX ();

my $must_fork = $ARGV[0] eq '-f' && shift;
shift if $ARGV[0] eq '--';
if ($must_fork || getpgrp() == $$) {
  my $child = fork() // die "setsid: $!\n";
  exit 0 if $child;
}
POSIX::setsid();
exec { $ARGV[0] } @ARGV or warn "setsid: $ARGV[0]: $!\n";
exit($!{ENOENT} ? 127 : 126);
