// Keys and live updates. Every page works without them.

const isTyping = () => document.activeElement.matches("input, textarea, select");

function move(by) {
  const items = [...document.querySelectorAll("[data-item]")];
  items[Math.max(0, items.indexOf(document.activeElement) + by)]?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") return document.activeElement.blur();
  if (isTyping() || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "j" || event.key === "k") return move(event.key === "j" ? 1 : -1);
  const target = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!target || event.repeat) return; // a key that is held down must not decide anything
  event.preventDefault();
  target.focus();
  target.click();
});

document.addEventListener("click", async ({ target }) => {
  if (!target.dataset.copy) return;
  // Browsers offer the clipboard only to pages that came over TLS or from this machine.
  if (!navigator.clipboard) return prompt("Copy the id:", target.dataset.copy);
  await navigator.clipboard.writeText(target.dataset.copy);
  target.classList.add("copied");
  setTimeout(() => target.classList.remove("copied"), 1500);
});

let shown = document.querySelector("main").outerHTML;

async function update() {
  const response = await fetch(location.href);
  if (response.redirected) return location.reload(); // the sign-in has run out
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const [old, fresh] = [document, page].map((each) => each.querySelector("main"));
  // What is shown stays through an outage, marked as out of date.
  document.body.classList.toggle("stale", response.status >= 500);
  if (response.status >= 500 || fresh.outerHTML === shown) return;

  shown = fresh.outerHTML;
  const focused = document.activeElement.getAttribute("href");
  const scrolled = [...old.querySelectorAll(".scroll")].map((each) => each.scrollLeft);
  old.replaceWith(fresh);
  fresh.querySelectorAll(".scroll").forEach((each, index) => (each.scrollLeft = scrolled[index]));
  if (focused) fresh.querySelector(`[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

(async () => {
  for (let pause; (pause = Number(document.querySelector("main").dataset.refresh)); ) {
    await new Promise((resume) => setTimeout(resume, pause));
    if (document.hidden || getSelection().type === "Range") continue;
    await update().catch(() => document.body.classList.add("stale"));
  }
})();
