// What the benchmark borrows from the tests. They have no types, so they are loaded where the type checker does not follow.

/** @type {(name: string) => Promise<any>} */
const support = (name) => import(new URL(`../../tests/support/${name}.js`, import.meta.url).href);

/**
 * @typedef {{ id: string, side: string, name: string, attempt: number, command: string, exit: number | null, network: boolean, seconds: number, result_image: string | null }} Step
 * @typedef {{ id: string, status: string, evidence: string | null, error: { message: string } | null, steps: (Step & { reused?: boolean })[],
 *   images: { id: string, tag: string }[], started_at: string, finished_at: string,
 *   checks: { name: string }[], outdated: { name: string }[],
 *   culprits: string[], tests: { broken: string[] }, blame: { safe: { upgrades: string[], evidence: string } | null }[] }} Receipt
 * @typedef {{ folder: string, path: string, upgrade: string, evidence: string }} Sample
 * @typedef {{ method: string, url: string, status?: number, requestBody: string }} Exchange
 * @typedef {{ uuid: string, created_at: string, duration: number, consumed_cpu: number | null, result_image_uuid: string | null,
 *   metadata: { result: { state: { exit_code: number }, stderr: { value: string } } } }} Operation
 * @typedef {{ command: string, env: Record<string, string>, stdin?: { value: string, encoding: BufferEncoding } }} Spawn
 *
 * @typedef {object} Sandboxes
 * @property {{ url: string, pid: number }} sandboxd
 * @property {{ exchanges: Exchange[], fault?: (exchange: Exchange) => unknown, reset(): void }} proxy
 * @property {(path: string, body?: object, method?: string) => Promise<Response>} ask
 * @property {(query?: string) => Promise<Operation[]>} operations
 * @property {(command: string, more?: object) => Promise<Operation>} execute
 * @property {() => Promise<void>} stop
 *
 * @typedef {object} WorkerPart
 * @property {string} url
 * @property {() => number} workerPid
 * @property {(path: string, init?: object) => Promise<Response>} call
 * @property {(files: string | object, query: string) => Promise<string>} start
 * @property {(id: string) => Promise<Receipt>} receipt
 * @property {() => number} leases
 *
 * @typedef {Sandboxes & WorkerPart} Stack
 */

/** @type {{ SAMPLES: Sample[], until<T>(what: string, condition: () => T | Promise<T>, seconds?: number, pauseMs?: number): Promise<T>, verify(evidence: string, folder: string, change: string | string[], env: object): Promise<Receipt>,
 *   NO_EXTRAS: object, project(files: object): string, repository(base: object, head: object): string, twinrun(args: string[], env: object): Promise<{ stdout: string }> }} */
export const { NO_EXTRAS, SAMPLES, project, repository, twinrun, until, verify } = await support("processes");

// Trials and knock-outs are off but in the rows that are about them.
Object.assign(process.env, NO_EXTRAS);
export const WITH_EXTRAS = { TWINRUN_MOST_EXTRA_SECONDS: "" };

/** @type {{ SANDBOX_TOKEN: string, startSandboxes(options: object): Promise<Sandboxes>, startStack(options: object): Promise<Stack>, tarball(files: string | object): Buffer }} */
export const { SANDBOX_TOKEN, startSandboxes, startStack, tarball } = await support("stack");

/** @type {{ BREAKING: string, MS: string, PASSING: string, UPGRADE: object, manifest(test?: string, more?: object): object, reportingFiles(suite: object): object }} */
export const { BREAKING, MS, PASSING, UPGRADE, manifest, reportingFiles } = await support("projects");

/** @type {{ useGemServer(): Promise<{ stop(): void }> }} */
export const { useGemServer } = await support("gems");

/** @type {{ startRegistry(): Promise<{ url: string, stop(): void }> }} */
export const { startRegistry } = await support("registry");

/** It reads GitHub's whole OpenAPI description, so only a row that needs it loads it. */
export const gitHubStandIn = () => support("github");

/** Follows its events, as the CLI does. @type {(stack: Stack, id: string) => Promise<void>} */
export async function ending(stack, id) {
  await (await stack.call(`/api/runs/${id}/events`)).arrayBuffer();
}
