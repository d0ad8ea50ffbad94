# shellcheck shell=bash
# The files that a step may have written. It needs the options `nullglob` and `dotglob`.

# list_all_but PATH…: sets `entries` to the files and folders that hold all the others. The source's archive, the provided
# programs and the ecosystem's CACHES are never among them.
list_all_but() {
  local folder
  entries=()
  for folder in /work /var/twinrun "$HOME" /tmp /var/tmp; do
    list_in "$folder" /var/twinrun/{source.tar.gz,provided} "${CACHES[@]}" "$@"
  done
}

list_in() {
  local entry path
  for entry in "$1"/*; do
    for path in "${@:2}"; do
      if [ "$entry" = "$path" ]; then continue 2; fi
      if [[ $path == "$entry"/* && ! -L $entry ]]; then
        list_in "$entry" "${@:2}"
        continue 2
      fi
    done
    # In /tmp, the image's own build may have left what only root can remove.
    if [[ ! -k $1 || -O $entry || -L $entry ]]; then entries+=("$entry"); fi
  done
}

remove_all_but() {
  list_all_but "$@"
  # A test may leave a folder that it cannot write to.
  rm -rf "${entries[@]}" 2>/dev/null || { chmod -R u+rwX "${entries[@]}" 2>/dev/null || true; rm -rf "${entries[@]}"; }
}
