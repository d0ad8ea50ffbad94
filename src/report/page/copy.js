// The Copy buttons. One listener serves them all, also those that a live page gains later.
const FEEDBACK_MS = 2000;

document.addEventListener("click", async ({ target }) => {
  const button = target instanceof Element && target.closest("button.copy");
  const text = button && button.closest(".takeaway")?.querySelector("pre");
  if (!button || !text) return;
  try {
    await navigator.clipboard.writeText(text.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    // The browser may withhold the clipboard.
    getSelection()?.selectAllChildren(text);
    button.textContent = "Selected: copy it now";
  }
  setTimeout(() => (button.textContent = "Copy"), FEEDBACK_MS);
});
