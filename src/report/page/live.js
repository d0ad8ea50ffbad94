// Keeps the page of a running run current. The server draws every version; this only swaps it in.
const SLOWEST_REFRESH_MS = 3000;
const FASTEST_REFRESH_MS = 300;

const events = new EventSource(document.querySelector("main")?.dataset.events ?? "");
let stale = false;
events.addEventListener("message", () => {
  stale = true;
});

/** @param {HTMLElement} next */
function swapIn(next) {
  const open = [...document.querySelectorAll("details[open]")].map((details) => {
    const log = details.querySelector("pre");
    const atEnd = !log || log.scrollTop + log.clientHeight >= log.scrollHeight - 4;
    return { id: details.id, top: atEnd ? Number.MAX_SAFE_INTEGER : log.scrollTop };
  });
  const focused = document.activeElement?.closest("details")?.id;
  document.querySelector("main")?.replaceWith(next);
  for (const { id, top } of open) {
    const details = document.getElementById(id);
    details?.setAttribute("open", "");
    const log = details?.querySelector("pre");
    if (log) log.scrollTop = Math.min(top, log.scrollHeight);
  }
  if (focused) document.getElementById(focused)?.querySelector("summary")?.focus({ preventScroll: true });
}

async function refresh() {
  const response = await fetch(location.pathname, { cache: "no-store" });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const next = page.querySelector("main");
  if (!response.ok || !next) return;
  document.title = page.title;
  swapIn(next);
}

for (let refreshed = Date.now(); document.querySelector("main")?.dataset.events; ) {
  await new Promise((resume) => setTimeout(resume, FASTEST_REFRESH_MS));
  // With no news, the running steps' times still move.
  if (stale || Date.now() - refreshed > SLOWEST_REFRESH_MS) {
    [stale, refreshed] = [false, Date.now()];
    // The server may be restarting; the next round asks again.
    await refresh().catch(() => {});
  }
}
events.close();
