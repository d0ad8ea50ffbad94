// The Worker's main module: the Rust build, and the one class that the `worker` crate cannot declare.
import { WorkerEntrypoint } from "cloudflare:workers";
import Built from "#build";

export * from "#build";
export { default } from "#build";

/** @typedef {{ rules: string }} Props */

/**
 * Gets every HTTP and HTTPS request of a container. `containers/egress.rs` answers it.
 * @extends {WorkerEntrypoint<object, Props>}
 */
export class Egress extends WorkerEntrypoint {
  /** @param {Request} request */
  fetch(request) {
    return Built.prototype.egress(request, this.env, this.ctx.props.rules);
  }
}
