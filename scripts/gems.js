// Serves the gems of the Bundler samples until it is stopped.
import { startGemServer } from "./lib/gems.js";

const { url } = await startGemServer();
console.log(`BUNDLE_MIRROR__ALL=${url} twinrun verify samples/bundler-tally-breaks --upgrade tally@2.0.0`);
