# shellcheck shell=bash
# Read by every step.
export VIRTUAL_ENV=/var/twinrun/venv UV_PROJECT_ENVIRONMENT=/var/twinrun/venv PATH=/var/twinrun/venv/bin:$PATH
export UV_PYTHON_DOWNLOADS=never UV_LINK_MODE=copy UV_NO_PROGRESS=1 UV_NO_WRAP=1 PYTHONUNBUFFERED=1 PYTHONHASHSEED=0

export POETRY_NO_INTERACTION=1 POETRY_KEYRING_ENABLED=false UV_TOOL_BIN_DIR=/var/twinrun/tools PATH=$PATH:/var/twinrun/tools

export PDM_PYTHON=$VIRTUAL_ENV/bin/python PDM_USE_VENV=1 PDM_CHECK_UPDATE=false PDM_NON_INTERACTIVE=1
export PIPENV_VERBOSITY=-1 PIPENV_NOSPIN=1

# use_tool PROGRAM ARGUMENT…: installs a manager, apart from the project, and makes the environment that it will install into.
use_tool() {
  [ -x "$UV_TOOL_BIN_DIR/$1" ] || uv tool install --quiet --no-config "${@:2}"
  use_environment
}
# On the project's own Python if it can be, as only then does it get a virtualenv that can build packages for that one.
use_poetry() {
  local wanted=(--compile-bytecode 'poetry>=2,<3')
  [ -x "$UV_TOOL_BIN_DIR/poetry" ] || uv tool install --quiet --no-config --python "$(uv python find --system)" "${wanted[@]}" 2>/dev/null ||
    true
  use_tool poetry "${wanted[@]}"
}
# logged COMMAND…: runs it, and keeps its output for `it_said PATTERN`, which reads that as one line.
logged() { "$@" 2>&1 | tee /var/twinrun/step/said; return "${PIPESTATUS[0]}"; }
it_said() { tr -s '[:space:]' ' ' </var/twinrun/step/said | grep -qE "$1"; }
# or_without_root COMMAND…: Poetry 1 let a project that is no package pass, and Poetry 2 fails on it.
or_without_root() { logged "$@" || { it_said 'No file/folder found for package' && "$@" --no-root; }; }
# An application may name a build backend, and still be no package that the backend can find.
install_itself() {
  logged uv pip install --no-deps -e . ||
    it_said 'Unable to determine which files to ship|Multiple top-level (packages|modules) discovered|No file/folder found for'
}
# With the versions of its own dependencies that it was released with.
use_pdm() { use_tool pdm 'pdm[locked]>=2,<3'; }
use_pipenv() { use_tool pipenv 'pipenv>=2023'; }

# install_pipfile_lock CATEGORIES: as `pipenv sync` does, whose own pip does not run on older Pythons.
install_pipfile_lock() {
  uv venv --quiet --seed --allow-existing "$VIRTUAL_ENV"
  pipenv requirements --categories "$1" >/var/twinrun/step/locked.txt
  uv pip install --no-deps -r /var/twinrun/step/locked.txt
}

# move_in_pipfile_lock NAMES RANGES REQUIREMENT…: the first two are the Pipfile's lines, without and with their ranges.
move_in_pipfile_lock() {
  local pins=/var/twinrun/step/pins tool=(python3 -IS /opt/twinrun/ecosystem/pipfile_lock.py) upgraded=("${@:3}")
  use_environment
  "${tool[@]}" pins | tee "$pins.before" >"$pins.after"
  uv pip compile --quiet - -o "$pins.before" <<<"$1"
  uv pip compile --quiet - -o "$pins.after" "${upgraded[@]/#/--upgrade-package=}" <<<"$2"
  "${tool[@]}" move "$pins.before" "$pins.after" "${upgraded[@]}"
}

# add_tools ARGUMENT…: installs what CI has beside the project, and moves nothing that is installed. One that cannot be
# had so is left out, as most serve no check. A registry that does not answer fails the install.
add_tools() {
  local tool log=/var/twinrun/step/tools.log install=(uv pip install --constraint /var/twinrun/step/installed.txt)
  uv pip freeze --exclude-editable | grep '==' >/var/twinrun/step/installed.txt || true
  if "${install[@]}" "$@" 2>/dev/null; then return; fi
  for tool in "$@"; do
    if "${install[@]}" "$tool" 2>"$log"; then continue; fi
    if grep -E 'Request failed after|error sending request|HTTP status server error' "$log"; then return 1; fi
    # CI's release of it may not fit what is installed, where another does.
    if [[ $tool != -* ]] && "${install[@]}" "${tool%%[<>=~!;]*}" 2>/dev/null; then continue; fi
    echo "twinrun: $tool, which CI installs, could not be added"
  done
}

# add_implied_setuptools [replace]: before Python 3.12 every environment had setuptools, so packages import its
# pkg_resources without declaring it. With `replace`, a release without that gives way, as pip would have kept the old one.
add_implied_setuptools() {
  local site
  for site in "$VIRTUAL_ENV"/lib/python3.{?,10,11}/site-packages; do
    [[ -d $site && ! -d $site/pkg_resources ]] || continue
    grep -rqE --include='*.py' --exclude-dir={pip,setuptools,node_modules} '^(import|from) pkg_resources' "$site" . || continue
    if [ ! -d "$site/setuptools" ]; then
      add_tools setuptools==65.5.1
    elif [[ -n ${1:-} && ${TWINRUN_PACKAGES:-} != *'"setuptools"'* ]]; then
      uv pip install 'setuptools<80.9'
      # But not against a package that needs a later one.
      if uv pip check 2>&1 | grep -q 'requires .setuptools'; then uv pip install --upgrade setuptools; fi
    fi
  done
}

# The Python that the project gets, as in `3.11`.
running_python() { uv python find --show-version | cut -d. -f1,2; }

# set_line FILE NUMBER TEXT
set_line() {
  local -a lines
  mapfile -t lines <"$1"
  lines[$2 - 1]=$3
  printf '%s\n' "${lines[@]}" >"$1"
}

# A resolve makes it, but an image that was rewound for reuse has the pins alone.
use_environment() { [ -d "$VIRTUAL_ENV" ] || uv venv --quiet "$VIRTUAL_ENV"; }

# stand_for_environment FOLDER…: gives each a `bin` that starts the environment's programs, for scripts that name their
# own. Through a link to the whole, Python would find its packages in the repository, and they would pass for its code.
stand_for_environment() {
  local folder program
  for folder; do
    if [ -e "$folder" ]; then continue; fi
    mkdir -p "$folder/bin"
    echo '*' >"$folder/.gitignore"
    for program in "$VIRTUAL_ENV"/bin/*; do
      case $program in
      */activate) : >"$folder/bin/activate" ;;
      */activate* | *.bat) ;;
      *) printf '#!/bin/sh\nexec %q "$@"\n' "$program" | install /dev/stdin "$folder/bin/${program##*/}" ;;
      esac
    done
  done
}

# A sandbox has no git history for a build to take the project's own version from.
pretend_version() { export {SETUPTOOLS_SCM_PRETEND_VERSION,PDM_BUILD_SCM_VERSION,PBR_VERSION,{UV,POETRY}_DYNAMIC_VERSIONING_BYPASS}=9999; }

# Each takes requirements files.
tidy_requirements() { python3 -IS /opt/twinrun/ecosystem/tidy_requirements.py "$@"; }
without_pins() { sed -E 's/^([^ #;=]+)==[^ ;]+/\1/' "$@"; }
pins_in() { grep -hoE '^[^ #;]+==[^ ;]+( *;[^#\]*)?' "$@" || true; }

# pins_that_hold RESOLVED FILE…: prints a comment, for the end of RESOLVED, on each file whose own pins fit together.
# A resolver would mend pins that conflict, and pip would not. So it fails for a file that held before it was edited.
pins_that_hold() {
  local file digest
  for file in "${@:2}"; do
    digest=$(sha256sum <"$file" | cut -c-16)
    if uv pip compile --quiet "$file" >/dev/null 2>/var/twinrun/step/conflict; then
      echo "# holds: $file: $digest"
    elif grep -sF "# holds: $file: " "$1" | grep -qv "$digest"; then
      cat /var/twinrun/step/conflict >&2
      return 1
    fi
  done
}

export -f use_tool use_poetry logged it_said or_without_root install_itself use_pdm use_pipenv install_pipfile_lock
export -f move_in_pipfile_lock add_tools stand_for_environment pins_that_hold
export -f add_implied_setuptools running_python set_line use_environment pretend_version tidy_requirements without_pins pins_in

toolchain_version() { python3 -IS -V | cut -d' ' -f2; }

# shellcheck disable=SC2034
TOOLCHAIN_PACKAGE=python

# python_for WANTED: prints the version of an interpreter that fits one of its alternatives, by choice the usual one.
python_for() {
  local wanted
  if fits "$(toolchain_version)" "$1" && [[ $1 == *'||'* ]]; then set -- "$(toolchain_version)"; fi
  while read -r wanted; do
    uv python find --system --no-project --no-config --show-version "$wanted" 2>/dev/null && return
  done <<<"${1//||/$'\n'}"
  return 1
}
has_toolchain() { python_for "$1" >/dev/null; }
PATH+=$(provided_toolchains | sed 's,.*,:&/bin,' | tr -d '\n')

# uv makes the environment with the interpreter that `.python-version` names, and fails if there is none.
find_toolchain() {
  local wanted found
  rm -f .python-version
  for wanted in "$1" "$(sed -E 's/\b([0-9]+\.[0-9]+)\.[0-9]+($| )/\1\2/g' <<<"$1")" python3; do
    found=$(python_for "$wanted") && break
  done
  echo "$found" >.python-version
}

read_versions() {
  if [ -x "$VIRTUAL_ENV/bin/python" ]; then
    PYTHONPATH=/opt/twinrun/ecosystem/site timeout 30 "$VIRTUAL_ENV/bin/python" \
      -c 'from twinrun_harness import versions; versions.report_installed()'
  fi
}

# For `look`: prints a folder with the files of the package NAME at VERSION.
package_folder() {
  local record
  record=$(find "$VIRTUAL_ENV"/lib/*/site-packages -maxdepth 2 -iregex ".*/${1//-/[-_.]}-[0-9][^/]*\.dist-info/RECORD" | head -n1)
  sed -E 's,[/\,].*,,; /^(\.\.|__pycache__)$/d' "$record" | sort -u | while read -r entry; do ln -s "${record%/*/*}/$entry" "$SCRATCH"; done
  if [ -f "$record" ]; then echo "$SCRATCH"; fi
}

# What `rewind` leaves in place.
# shellcheck disable=SC2034
CACHES=(/var/twinrun/compiled ~/.cache/{uv,pypoetry/artifacts} ~/.local/share/uv/tools "$UV_TOOL_BIN_DIR")

# The lists of releases, and the wheels built from folders.
drop_stale_caches() { rm -rf ~/.cache/uv/{simple,flat-index}-v* ~/.cache/uv/sdists-v*/{editable,path}; }
