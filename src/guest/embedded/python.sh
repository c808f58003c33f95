# shellcheck shell=sh disable=SC2154

# bs_enter ENTRY ARGUMENT...: becomes runtime/entry.py, given as base64. It goes in a variable, where
# `pkill -f` does not look. -I and -S keep the image's Python settings out, and save time.
bs_enter() {
  export bs_sandbox bs_salt bs_records bs_env_file bs_ctype="${LC_CTYPE-}" bs_entry="$1"
  # Otherwise glibc keeps a transfer's buffers, and an idle helper stays at twice its size or more.
  export bs_tunables="${GLIBC_TUNABLES-}"
  export GLIBC_TUNABLES=glibc.malloc.arena_max=1:glibc.malloc.mmap_threshold=0x500000:glibc.malloc.trim_threshold=0x500000
  shift
  PATH=$bs_user_path
  exec "$bs_python" -I -S -X utf8 -c 'import os,sys,binascii as b
sys.hexversion<0x3080000 and sys.exit(1);exec(b.a2b_base64(os.environ.pop("bs_entry")))' "$@"
}
