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

// An ad's trial frame takes no room until the ad is run, and then has the size that the form now gives it.
for (const trial of all(".trial")) {
  const [button, frame] = trial.querySelectorAll("button, iframe");
  const typed = (key) => button.form.elements[frame.name.replace(/trial$/, key)].value;
  trial.classList.add("idle");
  button.addEventListener("click", () => {
    const sides = (typed("html") || typed("bundle")) && typed("size").match(/\d+/g);
    [frame.width, frame.height] = sides || ["", ""];
    frame.classList.toggle("sized", !!sides);
    trial.classList.remove("idle");
  });
  if ("run" in button.dataset) button.click();
}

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

// A button with data-pick puts its value into a list field, or takes it out. Items with commas are quoted.
const itemsOf = (input) => (input.value.match(/("[^"]*"|[^,])+/g) || []).map((item) => item.trim()).filter(Boolean);
const pickedInto = (button) => document.getElementById(button.getAttribute("aria-controls"));

function markPicks() {
  for (const button of all("[data-pick]")) {
    button.ariaPressed = itemsOf(pickedInto(button)).includes(button.dataset.pick);
    button.parentElement.hidden = false;
  }
}

document.addEventListener("click", ({ target }) => {
  const { pick } = target.dataset;
  if (!pick) return;
  const input = pickedInto(target);
  const items = itemsOf(input);
  input.value = (items.includes(pick) ? items.filter((item) => item !== pick) : [...items, pick]).join(", ");
  input.dispatchEvent(new Event("change", { bubbles: true }));
});
document.addEventListener("change", markPicks);
markPicks();

// The element with data-follows shows that address's answer to its form. One question is out at a time.
function follow(panel) {
  const form = panel.closest("form");
  const telling = ([name, value]) =>
    typeof value === "string" && !/^(name|reference|notes|id|ads\.\d+\.(id|title|text|url))$/.test(name);
  let asked;
  async function update() {
    const body = new URLSearchParams([...new FormData(form)].filter(telling));
    if (panel.ariaBusy || asked === `${body}`) return;
    [asked, panel.ariaBusy] = [`${body}`, true];
    const answer = await fetch(panel.dataset.follows, { method: "POST", body }).catch(() => null);
    if (answer?.ok && !answer.redirected) panel.innerHTML = await answer.text();
    else panel.textContent = "The forecast can't be had now. Press Forecast to try again.";
    panel.ariaBusy = null;
    update();
  }
  form.addEventListener("change", update);
  update();
}

all("[data-follows]").forEach(follow);
