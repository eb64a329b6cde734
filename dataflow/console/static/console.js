// Keys, copying and live updates. Every page works without them.

const all = (selector) => [...document.querySelectorAll(selector)];
const isTyping = () => document.activeElement.matches("input, textarea, select");

// On a layout without Latin letters, such as Russian, a shortcut goes by the key's place.
function shortcut({ key, code }) {
  if (code === "Slash" && key === ".") return "/";
  return /^[ -~]+$/.test(key) ? key : code.replace(/^Key/, "").toLowerCase();
}

function move(by) {
  const items = all("[data-item]");
  items[Math.max(0, items.indexOf(document.activeElement) + by)]?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") return document.activeElement.blur();
  if (isTyping() || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.shiftKey && /\p{L}/u.test(event.key)) return;
  const key = shortcut(event);
  if (key === "j" || key === "k") return move(key === "j" ? 1 : -1);
  const target = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (!target || event.repeat) return; // a key that is held down must not decide anything
  event.preventDefault();
  target.focus();
  target.click();
  if (target.type === "search") target.select();
});

document.addEventListener("click", async ({ target }) => {
  if (!target.dataset.copy) return;
  // Browsers offer the clipboard only to pages that came over TLS or from this machine.
  if (!navigator.clipboard) return prompt("Copy the id:", target.dataset.copy);
  await navigator.clipboard.writeText(target.dataset.copy);
  target.classList.add("copied");
  setTimeout(() => target.classList.remove("copied"), 1500);
});

// Changes only what differs, so that the selection, the focus, typed text and scrolling stay.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) return (old.nodeValue = fresh.nodeValue);
  if (old.matches("details")) fresh.open = old.open;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const [olds, freshes] = [old, fresh].map((each) => [...each.childNodes]);
  freshes.forEach((child, index) => (olds[index] ? patch(olds[index], child) : old.append(child)));
  olds.slice(freshes.length).forEach((child) => child.remove());
}

// Rows may have moved, and the focus goes with its link.
function keepingFocus(change) {
  const focused = document.activeElement;
  const href = focused.getAttribute("href");
  const alike = () => (href ? all(`[href="${CSS.escape(href)}"]`) : []);
  const index = alike().indexOf(focused);
  change();
  if (!href || (focused.isConnected && focused.getAttribute("href") === href)) return;
  focused.blur();
  (alike()[index] ?? alike()[0])?.focus({ preventScroll: true });
}

const PATIENCE_MS = 5000;
const main = document.querySelector("main");
const pause = () => Number(main.dataset.refresh) || 5000;
const clock = (time) => new Date(time).toISOString().slice(11, 19) + " UTC";
let shownAt = Date.now();

function markStale(why) {
  document.body.classList.toggle("stale", Boolean(why));
  document.querySelector("#stale").textContent = why && `These figures are from ${clock(shownAt)}. ${why}`;
}

// A page that doesn't update itself, such as a form, still asks whether the console is there.
async function update() {
  const isLive = Boolean(main.dataset.refresh);
  const url = isLive ? location.href : document.querySelector("link[rel=monitor]")?.href;
  if (!url) return;
  const response = await fetch(url, { redirect: "manual", signal: AbortSignal.timeout(4 * PATIENCE_MS) });
  if (response.type === "opaqueredirect" || [401, 403].includes(response.status)) {
    return isLive ? location.reload() : markStale("Your sign-in has ended. Reload the page to sign in again.");
  }
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (main.querySelector("[data-retries]")) return response.status < 500 && location.reload();
  if (response.status >= 500) {
    return markStale(page.querySelector("main [role=alert]")?.textContent ?? "The console isn't answering.");
  }
  const parts = isLive ? ["#worker-notice", "main"] : ["#worker-notice"];
  keepingFocus(() => parts.forEach((each) => patch(document.querySelector(each), page.querySelector(each))));
  if (isLive) shownAt = Date.now();
  markStale(Date.now() - shownAt > 300_000 ? "Reload the page to see them as they are now." : "");
}

// Ends early if the tab is brought to the front.
function wait(ms) {
  return new Promise((resume) => {
    document.onvisibilitychange = resume;
    setTimeout(resume, ms);
  });
}

(async () => {
  for (;;) {
    await wait(pause());
    if (document.hidden) continue;
    const silent = () => main.querySelector("[data-retries]") || markStale("The console isn't answering.");
    const overdue = setTimeout(silent, PATIENCE_MS);
    await update().catch(silent);
    clearTimeout(overdue);
  }
})();
