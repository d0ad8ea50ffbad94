import { startGemServer } from "../../scripts/lib/gems.js";

/** Sends every gem source to a server of the tests' own, as a host's mirror setting would. */
export async function useGemServer() {
  const { server, url } = await startGemServer();
  process.env.BUNDLE_MIRROR__ALL = url;
  server.unref();
  return { url, stop: () => server.close() };
}
