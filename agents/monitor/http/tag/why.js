// "Why this ad?", with its opt-out.

const explain = (box, ad, mode, say) => {
  const out = optedOut();
  resumeErasures();
  const basis = `Your reading history ${mode === "personalised" ? "on this site could be" : "was not"}`;
  const note = makeElement("p", { role: "status" }, say(`${basis} taken into account.`));
  const choose = async ({ target }) => {
    optOut(!out);
    target.remove();
    const tell = (text) => (note.textContent = say(text));
    if (out) return tell("Ads may be personalised again.");
    tell("Your history will be erased once the ad server answers.");
    await erasures;
    tell("You have opted out of personalised ads in this browser.");
  };
  const sentences = ["This ad is from {}.", ...ad.why.split(/(?<=\.) /)];
  const dialog = makeElement("dialog", { ariaLabel: say("Why this ad?"), onclose: () => dialog.remove() },
    makeElement("strong", {}, say("Why this ad?")),
    makeElement("p", {}, sentences.map((text) => say(text, ad.advertiser)).join(" ")),
    note,
    makeElement("button", { type: "button", onclick: choose }, say(`${out ? "Allow" : "Opt out of"} personalised ads`)),
    makeElement("button", { type: "button", autofocus: true, onclick: () => dialog.close() }, say("Close")));
  box.append(dialog);
  dialog.showModal();
};
