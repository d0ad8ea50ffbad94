// Commands that do nothing but leave what the pipeline reads after a step.

const REPORT = '{"kind":"start"}\\n{"kind":"test","file":"a","name":"a","status":"passed"}\\n{"kind":"end"}\\n';
export const LEAVE_A_REPORT = `printf '\\036a.jsonl\\n${REPORT}\\036%s\\n' "$TWINRUN_STEP" >/var/twinrun/bundle`;

/** A fault for the proxy, which turns each command into a sleep. @param {number} seconds */
export function sleeping(seconds) {
  /** @param {import("./stand-ins.js").Spawn} spawn */
  const rewrite = (spawn) => ({ ...spawn, command: `sleep ${seconds}; [ -d /var/twinrun ] || mkdir -m 777 /var/twinrun; rm -f /var/twinrun/bundle; ${LEAVE_A_REPORT}` });
  return (/** @type {import("./stand-ins.js").Exchange} */ { url }) => url === "/v1/instances" && { rewrite };
}
