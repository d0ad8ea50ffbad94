# shellcheck shell=bash
# Read before a check: makes whichever test runner it starts write a report.
TWINRUN_NODE=$(command -v node)
# The recorder reads JavaScript with the parser that this Node.js has inside it.
if [ -n "${TWINRUN_CALLS:-}" ]; then
  node -p 'process.binding("natives")["internal/deps/acorn/acorn/dist/acorn"] || process.exit(1)' >"$TWINRUN_CALLS.parser.cjs" 2>/dev/null || unset TWINRUN_CALLS
fi
TWINRUN_NODE_OPTIONS="--require=/opt/twinrun/ecosystem/preload.cjs \
--test-reporter=spec --test-reporter-destination=stdout \
--test-reporter=/opt/twinrun/ecosystem/node-test-reporter.cjs --test-reporter-destination=stderr"
if [ -L "$TOOLCHAIN" ] && ! NODE_OPTIONS=--test-reporter=spec node -e 0 2>/dev/null; then
  TWINRUN_NODE_OPTIONS=${TWINRUN_NODE_OPTIONS%% *}
fi
export TWINRUN_NODE TWINRUN_NODE_OPTIONS NODE_OPTIONS=$TWINRUN_NODE_OPTIONS
export PATH=/opt/twinrun/ecosystem/shim:$PATH npm_config_offline=true

# A script finds the project's own copy of Bun first.
if [ -e node_modules/.bin/bun ] && [ ! -e node_modules/.bin/bun.real ]; then
  mv node_modules/.bin/bun{,.real}
  ln -s /opt/twinrun/ecosystem/bun-shim node_modules/.bin/bun
fi
