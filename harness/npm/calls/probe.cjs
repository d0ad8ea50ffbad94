// `bun.cjs` loads this through its plugin, to see whether it stays CommonJS.
"use strict";
module.exports = { isCommonJs: true };
