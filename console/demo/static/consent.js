// The footer's switch, standing in for a consent tool: it remembers the choice and states it on every page.
const CHOICE = "personalised-ads";
const tell = (...command) => (window.smarttarget ||= []).push(command);

tell("consent", localStorage.getItem(CHOICE) === "on");

document.addEventListener("DOMContentLoaded", () => {
  const control = document.getElementById("consent");
  const set = (on) => {
    control.checked = on;
    on ? localStorage.setItem(CHOICE, "on") : localStorage.removeItem(CHOICE);
    tell("consent", on);
  };
  control.disabled = !!navigator.globalPrivacyControl;
  control.checked = !control.disabled && localStorage.getItem(CHOICE) === "on";
  // Turning the switch on also takes back an opt-out made under "Why this ad?".
  control.addEventListener("change", () => (control.checked ? tell("optOut", false) : set(false)));
  document.addEventListener("smarttarget:optout", ({ detail: out }) => set(!out));
});
