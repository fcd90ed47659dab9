// The footer's switch. This runs before the tag, and waits for both the tag and the page in either order.
const fired = (name) =>
  new Promise((resolve) => document.addEventListener(name, resolve, { once: true }));

Promise.all([fired("smarttarget:ready"), fired("DOMContentLoaded")]).then(() => {
  const control = document.getElementById("consent");
  control.checked = smarttarget.consented();
  control.disabled = false;
  control.addEventListener("change", () => {
    smarttarget.consent(control.checked);
    control.checked = smarttarget.consented();
  });
});
