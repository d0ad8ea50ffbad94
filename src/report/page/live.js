// Keeps the page of a running run current. The server draws every version, and this changes only what differs, so
// that a selection, the focus and what was opened all stay.
const SLOWEST_REFRESH_MS = 3000;
const FASTEST_REFRESH_MS = 300;
const PATIENCE_MS = 15_000;

const main = /** @type {HTMLElement} */ (document.querySelector("main"));

/** Nodes with the same key stand for the same thing. @type {(node: Node) => string} */
const keyOf = (node) => (node instanceof Element ? node.id || `${node.nodeName}.${node.className}` : node.nodeName);

/** @type {(shown: Text, next: string) => void} */
function updateText(shown, next) {
  const old = shown.data;
  let [start, end] = [0, 0];
  while (start < old.length && old[start] === next[start]) start++;
  while (end < Math.min(old.length, next.length) - start && old.at(-1 - end) === next.at(-1 - end)) end++;
  if (old !== next) shown.replaceData(start, old.length - start - end, next.slice(start, next.length - end));
}

/** @type {(shown: Element, next: Element) => void} */
function updateElement(shown, next) {
  // What is open is the reader's choice.
  for (const name of new Set([...shown.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (name === "open" || shown.getAttribute(name) === value) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  const followsLog = shown.nodeName === "PRE" && shown.scrollTop + shown.clientHeight >= shown.scrollHeight - 4;
  const unmatched = [...shown.childNodes];
  const pairs = [...next.childNodes].map((child) => {
    const index = unmatched.findIndex((one) => keyOf(one) === keyOf(child));
    return { child, twin: index < 0 ? undefined : unmatched.splice(index, 1)[0] };
  });
  for (const gone of unmatched) gone.remove();
  for (const [position, { child, twin }] of pairs.entries()) {
    const there = shown.childNodes[position] ?? null;
    if (there !== twin) shown.insertBefore(twin ?? child, there);
    if (twin instanceof Text && child instanceof Text) updateText(twin, child.data);
    if (twin instanceof Element && child instanceof Element) updateElement(twin, child);
  }
  if (followsLog && shown.clientHeight > 0) shown.scrollTop = shown.scrollHeight;
}

/** The next version of the page takes this back. @type {(message: string, signIn?: string) => void} */
function sayStopped(message, signIn = "") {
  const line = document.getElementById("connection");
  if (!line || line.textContent === message + signIn) return;
  const link = Object.assign(document.createElement("a"), { href: `/auth?next=${location.pathname}`, textContent: signIn });
  line.className = "problem";
  line.replaceChildren(message, ...(signIn ? [link] : []));
}

/** Gives whether the page is current again. */
async function refresh() {
  const response = await fetch(location.href, { cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const next = page.querySelector("main");
  if (response.ok && next) {
    document.title = page.title;
    updateElement(main, next);
  } else if (response.status === 404) {
    sayStopped("This page has stopped updating: you are signed out, or may no longer see this run. ", "Sign in");
  } else {
    sayStopped(`This page has stopped updating, and keeps trying. ${next?.querySelector("p")?.textContent ?? `The server answered ${response.status}.`}`);
  }
  return response.ok;
}

let stale = false;
function listen() {
  const source = new EventSource(main.dataset.events ?? "");
  for (const type of ["message", "error"]) source.addEventListener(type, () => (stale = true));
  return source;
}

let events = listen();
for (let refreshed = Date.now(); main.dataset.events; ) {
  await new Promise((resume) => setTimeout(resume, FASTEST_REFRESH_MS));
  // With no news, the running steps' times still move.
  if (!stale && Date.now() - refreshed < SLOWEST_REFRESH_MS) continue;
  stale = false;
  const isCurrent = await refresh().catch(() => sayStopped("The connection to the server is lost. This page keeps trying."));
  // A browser gives a stream up for good once it is refused.
  if (isCurrent && main.dataset.events && events.readyState === EventSource.CLOSED && Date.now() - refreshed >= SLOWEST_REFRESH_MS) events = listen();
  refreshed = Date.now();
}
events.close();
