# shellcheck shell=sh disable=SC2034
# Opens every script. Names start with bs_, to keep clear of the variables that a command inherits.

# bs_begin SANDBOX SCRATCH INLINE_BYTES PIECE_BYTES SALT RECORDS ENV_FILE
bs_begin() {
  [ -z "${ZSH_VERSION-}" ] || emulate sh
  set +aefuC
  unset IFS
  bs_user_path=$PATH
  PATH=/usr/bin:/bin:/usr/local/bin:$PATH
  cd "${HOME:-/}" || cd / || exit
  bs_home=${PWD%/}
  bs_scratch=$2 bs_inline=$3 bs_piece=$4 bs_stored=0
  bs_sandbox=$1 bs_salt=$5 bs_records=${6:-${BEACHSIDE_RECORDS-}} bs_env_file=$7
}

# bs_answer WORD...: ends the script with these words.
bs_answer() {
  echo "$*"
  exit 0
}

# bs_attach FILE SIZE: adds a file of that size to the answer. Large ones are left for download.
bs_attach() {
  if [ "$2" -le "$bs_inline" ]; then
    bs_inline=$((bs_inline - $2))
    echo ":$2"
    [ "$2" -eq 0 ] || base64 <"$1"
    return
  fi
  bs_stored=$((bs_stored + 1)) bs_index=0
  bs_name=$bs_scratch.$$.$bs_stored
  echo "@$2 $$.$bs_stored"
  [ "$2" -le "$bs_piece" ] && ln "$1" "$bs_name.0" && return
  umask 077
  while [ $((bs_index * bs_piece)) -lt "$2" ]; do
    dd if="$1" of="$bs_name.$bs_index" bs="$bs_piece" skip="$bs_index" count=1
    bs_index=$((bs_index + 1))
  done
}
