# shellcheck shell=bash
# Functions for the ecosystems' scripts.

# Ends the script unless it is free of capabilities, with which a repository's code could act as root.
require_no_capabilities() {
  local name value
  while read -r name value; do
    if [[ $name == Cap@(Inh|Prm|Eff|Amb): && $value == *[1-9a-f]* ]]; then
      echo "twinrun: this sandbox has left a step the capabilities $name $value, so the step does not run" >&2
      exit 125
    fi
  done </proc/self/status
}

# For runners that write their reports among the project's files; `environment.sh` may replace it.
collect_reports() { :; }

# For `rewind`: removes from the CACHES what was made of the project itself, or may be out of date.
# `environment.sh` may replace it.
drop_stale_caches() { :; }

# fits VERSION WANTED: whether WANTED is the start of VERSION, a lower bound that it meets, or its channel.
fits() {
  case $2 in
  *' || '*) fits "$1" "${2%% || *}" || fits "$1" "${2#* || }" ;;
  '~>'*) fits "$1" ">=${2#'~>'}" && fits "$1" "$(sed -E 's/[~> ]//g; s/\.[0-9]+$//' <<<"$2")" ;;
  [[:alpha:]]*) [[ $1 == *"$2"* ]] ;;
  '>='*) [[ $1 != *-* ]] && printf '%s\n' "${2//[>= ]/}" "$1" | sort -CV ;;
  *) [[ $1 == "$2" || $1 == "$2".* ]] ;;
  esac
}

# Prints the folders of the image's other toolchains, each with a `bin`. `environment.sh` may replace it.
toolchain_folders() { :; }

# Those that `provide` fetched, for an ecosystem that names conda-forge's package in TOOLCHAIN_PACKAGE.
provided_toolchains() { compgen -G "/var/twinrun/provided/${TOOLCHAIN_PACKAGE:-none}-*" || true; }

# has_toolchain WANTED: whether the image has one that fits. `environment.sh` may replace it.
has_toolchain() { fits "$(toolchain_version)" "$1" || [ -n "$(find_toolchain "$1")" ]; }

# Prints the folder of the oldest toolchain that fits, or else of one that differs in the last number alone.
# Prints nothing when the image's own is as good. `environment.sh` may replace it.
find_toolchain() {
  local wanted folder version
  for wanted in "$1" "$(sed -E 's/^([0-9]+\.[0-9]+)\.[0-9]+$/\1/' <<<"$1")"; do
    if fits "$(toolchain_version)" "$wanted"; then return; fi
    { toolchain_folders && provided_toolchains; } | while read -r folder; do
      version=$(PATH=$folder/bin:$PATH toolchain_version)
      if [ -d "$folder/bin" ] && fits "$version" "$wanted"; then echo "$version $folder"; fi
    done | sort -V | head -n1 | cut -d' ' -f2- | grep . && return
  done
}

# Puts the wanted toolchain first on the PATH of this step and the later ones, if it can be had.
use_toolchain() {
  local folder
  rm -f "$TOOLCHAIN"
  hash -r
  if [ -n "$1" ] && folder=$(find_toolchain "$1") && [ -n "$folder" ]; then ln -s "$folder" "$TOOLCHAIN"; fi
  hash -r
}

# Lets builds and checks find the libraries and programs that `provide` fetched, after the image's own programs.
use_provided_system() {
  local system=/var/twinrun/provided/system
  [ -d $system ] || return 0
  export PATH=$PATH:$system/bin PKG_CONFIG_PATH=$system/lib/pkgconfig:$system/share/pkgconfig
  export CPATH=$system/include LIBRARY_PATH=$system/lib LD_LIBRARY_PATH=$system/loaded
}

# Readies npm, Yarn and pnpm for the front end of a project in another language. This Corepack, which picks
# their versions, still runs on Node.js 18.
use_node_managers() {
  local folder=/var/twinrun/node-managers
  if [ -f /run/twinrun/npmrc ]; then export NPM_CONFIG_USERCONFIG=/run/twinrun/npmrc; fi
  export npm_config_audit=false npm_config_fund=false COREPACK_ENABLE_AUTO_PIN=0 COREPACK_DEFAULT_TO_LATEST=0
  [ -d $folder ] || npm install --prefix $folder --loglevel=error corepack@0.31
}
export -f use_node_managers

report_toolchain() {
  local version
  version=$(toolchain_version 2>/dev/null) || return
  printf '{"kind":"toolchain","version":"%s"}\n' "${version//[^[:alnum:].+-]/}" >"$TWINRUN_REPORTS/toolchain.jsonl"
  cat /var/twinrun/provided/*/twinrun.facts >"$TWINRUN_REPORTS/provided.facts" 2>/dev/null
}

# Makes /work a git repository, or brings that in line with the files. Its one commit always has the same id, and git
# reads another in its place, which has this side's files.
commit_files() (
  local folder=/var/twinrun/git tag=${TWINRUN_TAG:-} head
  command -v git >/dev/null && [ -f /var/twinrun/committed ] && cd /work || exit 0
  export GIT_DIR=$folder GIT_WORK_TREE=/work GIT_{AUTHOR,COMMITTER}_{NAME=Twinrun,EMAIL=twinrun@localhost,DATE='1700000000 +0000'}
  if [ ! -d $folder ]; then git init --quiet --template= --initial-branch=main && git config --unset core.worktree; fi
  [ -e .git ] || ln -sfn $folder .git
  head=$(git commit-tree -m Twinrun "$(git hash-object -w -t tree /dev/null)") || exit 0
  git update-ref HEAD "$head"
  if [ -n "$tag" ]; then git tag --force --annotate -m "$tag" -- "$tag" "$head"; fi
  { git ls-files -z && cat /var/twinrun/committed; } | git -c core.compression=0 -c core.fsync=none update-index --add --remove --replace -z --stdin
  git update-ref "refs/replace/$head" "$(git commit-tree -m Twinrun "$(git write-tree)")"
) >/dev/null 2>&1

# save_pins ARCHIVE SECONDS: packs the lockfiles and manifests that were written in the last SECONDS.
save_pins() {
  local names='.*/(.*[.-]lock(ed|\.json|\.yaml)?|npm-shrinkwrap\.json|package\.json|pyproject\.toml|go\.(mod|sum|work.*)|resolved\.txt)'
  rm -f "$1"
  find /work /var/twinrun/resolved.txt -regextype posix-extended -name node_modules -prune -o \
    -type f -regex "$names" -newerct "$2 seconds ago" -print0 2>/dev/null |
    tar --null -T - -czf "$1" 2>/dev/null || rm -f "$1"
}

# Reads lines of "name version", and reports those of the upgraded packages.
report_versions() {
  local name version
  {
    while read -r name version; do
      if [[ ${TWINRUN_PACKAGES:-} == *"\"$name\""* ]]; then
        printf '{"kind":"version","name":"%s","version":"%s"}\n' "$name" "${version//[\"\\]/}"
      fi
    done
    echo '{"kind":"versions_read"}'
  } >"$TWINRUN_REPORTS/versions.jsonl"
}

# Reads the ids of failed tests. True when there are some, and the config leaves them all out.
all_ignored() {
  local id found=1
  while read -r id; do
    [[ ${TWINRUN_IGNORED:-} == *"\"$id\""* ]] || return 1
    found=0
  done
  return "$found"
}

# Runs a test command with its output in a new report, and through `printer` to the log.
# Sets `report`, and returns the command's status.
record_tests() {
  local ending=$1 printer=$2 status
  shift 2
  report=$TWINRUN_REPORTS/$$-$RANDOM.$ending
  # A runner that is killed between two parts of its work leaves no other sign.
  echo '{"kind":"start"}' >"$report.jsonl"
  TWINRUN_IN_RUNNER=1 "$@" 2>&1 | tee "$report" | "$printer"
  status=${PIPESTATUS[0]}
  if [ "$status" -lt 128 ]; then echo '{"kind":"end"}' >>"$report.jsonl"; fi
  return "$status"
}

# note KIND FIELD…: one fact, beside the step's reports.
note() {
  local IFS=$'\t'
  printf '%s\n' "${*//$'\n'/ }" >>"$TWINRUN_REPORTS/harness.facts"
}

# digest_committed FILE: writes a line "PATH<tab>DIGEST" for each of the repository's files. Leaves no FILE if it cannot.
digest_committed() {
  (cd /work && timeout 60 xargs -0r md5sum -z -- </var/twinrun/committed) 2>/dev/null >"$1.raw"
  # With 123, some file is gone.
  case $? in
  0 | 123) tr '\0\n\t' '\n  ' <"$1.raw" | LC_ALL=C sed -E 's,^(\S+) +\./(.*),\2\t\1,' | LC_ALL=C sort >"$1" ;;
  esac
}

# note_rewrites FILE: the files whose digests are no longer those in FILE. Each has a second digest, without its
# numbers. Past 200, the rest share one line.
note_rewrites() {
  local path digest
  digest_committed "$1.now"
  [ -f "$1" ] && [ -f "$1.now" ] || return 0
  LC_ALL=C awk -F'\t' 'FILENAME == ARGV[1] { now[$1] = $2; next } now[$1] != $2 { print $1 "\t" (now[$1] == "" ? "removed" : now[$1]) }' \
    "$1.now" "$1" >"$1.changed" || return 0
  head -n 200 "$1.changed" | while IFS=$'\t' read -r path digest; do
    note rewrote "$path" "$digest $(timeout 10 sed -E 's/[0-9]+/0/g' "/work/$path" 2>/dev/null | md5sum | cut -c-32)"
  done
  if [ "$(wc -l <"$1.changed")" -gt 200 ]; then note rewrote 'further files' "$(tail -n +201 "$1.changed" | md5sum)"; fi
  note rewrites_listed
}

# gather_calls NUMBER BEGAN: adds this check's calls to those of the checks before it. Past 16 MiB in all, they are cut short.
gather_calls() {
  local all=/var/twinrun/calls.gz room=$((16 << 20)) file
  if [ -f $all ]; then room=$((room - $(gzip -dc $all | wc -c))); fi
  if [ -z "$(find "$TWINRUN_CALLS" -type f -size +0 -print -quit)" ]; then return; fi
  note recorded
  # The oldest first, so that both sides lose the same tests.
  stat -c '%.W %n' "$TWINRUN_CALLS"/* | sort -n | while read -r _ file; do
    printf '\nprocess\t%s\t%s\t%s\n' "$1" "$2" "$EPOCHSECONDS" && cat "$file"
  done | head -c "$((room > 0 ? room : 0))" | gzip -1 >>$all
}

watched_packages() { tr -d '[]"' <<<"${TWINRUN_PACKAGES:-}" | tr , '\n' | grep .; }

# note_importers NAME PATTERN GREP_FLAG…: the project's files with a line that matches. Fails if there are none.
note_importers() {
  local file found=1
  while read -r file; do
    note importer "$1" "$file"
    found=0
  done < <(timeout 10 grep -rlE "${@:3}" -e "$2" "$PWD" | sort | head -n 50)
  return "$found"
}

# Reads lines of "name version [script]".
note_inventory() {
  local name version script
  while read -r name version script; do
    if [ -n "$version" ]; then note package "$name" "$version" "${script:--}"; fi
  done
  note packages_listed
}

# Prints the names, without their files, of the tests that are to run by themselves.
names_in_doubt() { cut -f2 <<<"$TWINRUN_ONLY"; }

regex_for() { sed -E 's/[][\\.^$*+?(){}|/]/\\&/g'; }
