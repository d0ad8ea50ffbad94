// The Worker's main module, where `POST /seed` passes a list of calls to the App's object: hundreds of runs need not run.
import { WorkerEntrypoint } from "cloudflare:workers";
import Built from "../../src/worker/entry.js";

export * from "../../src/worker/entry.js";

export default class extends WorkerEntrypoint {
  async fetch(request) {
    if (!request.url.endsWith("/seed")) return new Built(this.ctx, this.env).fetch(request);
    const answers = [];
    for (const call of await request.json()) {
      answers.push(await (await this.env.APP.getByName("app").fetch("https://object/", { method: "POST", body: JSON.stringify(call) })).json());
    }
    return Response.json(answers);
  }
}
