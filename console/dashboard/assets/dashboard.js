// Comforts only: every page and form works without this file.

const all = (selector) => document.querySelectorAll(selector);

document.documentElement.classList.toggle("can-copy", !!navigator.clipboard);

document.addEventListener("click", async ({ target }) => {
  if (!target.dataset.copy) return;
  await navigator.clipboard.writeText(document.getElementById(target.dataset.copy).textContent);
  target.textContent = "Copied";
});

for (const button of all("[data-print]")) button.addEventListener("click", () => print());

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("input", ({ target }) => {
  for (const mirror of all("[data-mirrors]")) {
    if (mirror.dataset.mirrors === target.name) mirror.textContent = target.value;
  }
});

// The element with data-live is fetched again, that many seconds after it last was.
async function refresh(live) {
  if (!document.hidden && getSelection().isCollapsed && !live.querySelector(".chart:hover")) {
    const page = await fetch(location.href).then((answer) => answer.text(), () => "");
    const fresh = new DOMParser().parseFromString(page, "text/html").querySelector("[data-live]");
    live.classList.toggle("stale", !fresh);
    if (fresh && fresh.innerHTML !== live.innerHTML) {
      const stops = () => [...live.querySelectorAll("a, button, [tabindex]")];
      const focused = stops().indexOf(document.activeElement);
      const scrolled = [...all(".scroll")].map((box) => box.scrollLeft);
      live.dataset.live = fresh.dataset.live;
      live.replaceChildren(...fresh.childNodes);
      all(".scroll").forEach((box, place) => (box.scrollLeft = scrolled[place] ?? 0));
      stops()[focused]?.focus({ preventScroll: true });
    }
  }
  setTimeout(refresh, live.dataset.live * 1000, live);
}

for (const live of all("[data-live]")) setTimeout(refresh, live.dataset.live * 1000, live);
