# shellcheck shell=bash
# How the shim records the results of the repository's functions in a `cargo test`.

# start_recording ARGUMENT…: has Cargo build from a rewritten mirror, or fails.
start_recording() {
  local state=/var/twinrun/cargo-calls tools=/opt/twinrun/ecosystem/calls said crates
  [[ -z ${RUSTC_WORKSPACE_WRAPPER:-} && " $* " != *' --target'[\ =]* ]] || return
  # The originals say whether it compiles, and with which warnings. A check before this one has often built them.
  said=$("$TWINRUN_CARGO" test --no-run "$@" 2>&1) || return
  if [ ! -d $state ]; then
    mkdir $state
    crates=$(grep -rhE --include=Cargo.toml --exclude-dir=vendor '^name *=' /work | tr - _ | tr -c '[:alnum:]_' ' ')
    TWINRUN_CRATES=$crates RUSTC_BOOTSTRAP=1 rustc --edition 2021 --crate-type rlib --crate-name twinrun_calls -C opt-level=1 \
      --out-dir $state $tools/recorder.rs 2>$state/log || touch $state/unrecorded
  fi
  # Anew each time, as the files may have changed.
  rm -rf $state/work
  python3 -B $tools/rewrite.py $state/work || touch $state/unrecorded
  [ ! -f $state/unrecorded ] || return
  grep -v '^ *Executable ' <<<"$said"
  export RUSTC_WORKSPACE_WRAPPER=$tools/wrapper
}
