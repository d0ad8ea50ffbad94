// The Worker's main module, with a count of what Cloudflare bills its Durable Objects for. `GET /counts` gives it and starts again.
import { WorkerEntrypoint } from "cloudflare:workers";
import Built, * as real from "../../src/worker/entry.js";

export * from "../../src/worker/entry.js";

/** @type {Record<string, number>} */
let counts = {};
const add = (/** @type {string} */ name, amount = 1) => (counts[name] = (counts[name] ?? 0) + amount);

/** @param {string} name @param {any} Real */
const counting = (name, Real) =>
  class {
    /** @param {DurableObjectState} state @param {object} env */
    constructor(state, env) {
      const { storage } = state;
      const [exec, setAlarm] = [storage.sql.exec.bind(storage.sql), storage.setAlarm.bind(storage)];
      storage.sql.exec = (query, ...values) => {
        const cursor = exec(query, ...values);
        add("rows", cursor.rowsWritten);
        return /** @type {any} */ (cursor);
      };
      storage.setAlarm = (time) => (add("rows"), setAlarm(time));
      this.real = new Real(state, env);
    }

    /** @param {Request} request */
    fetch(request) {
      add(name);
      return this.real.fetch(request);
    }

    alarm() {
      add(name);
      return this.real.alarm();
    }
  };

export const AppObject = counting("app", real.AppObject);
export const KeptObject = counting("kept", real.KeptObject);
export const RunObject = counting("run", real.RunObject);
export const SlotsObject = counting("slots", real.SlotsObject);

export default class extends WorkerEntrypoint {
  /** @param {Request} request */
  fetch(request) {
    if (!request.url.endsWith("/counts")) return new /** @type {any} */ (Built)(this.ctx, this.env).fetch(request);
    const response = Response.json(counts);
    counts = {};
    return response;
  }
}
