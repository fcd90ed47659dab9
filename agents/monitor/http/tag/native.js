// An ad in the publisher's own markup. Only pages with a `<template data-native>` load this module.

// `image` has loaded, if there is one. `label` is the tag's own, with its text and its button.
export default (template, ad, image, label, link) => {
  const box = Object.assign(document.createElement("div"), { className: "st-native" });
  box.append(document.importNode(template.content, true));
  const all = (selector) => [...box.querySelectorAll(selector)];
  // In these, an advertiser's words would be code.
  for (const node of all("script, style[data-ad]")) node.remove();

  const [name, why] = label.children;
  const texts = { title: ad.title, text: ad.text, advertiser: ad.advertiser, label: name.textContent };
  for (const [part, text] of Object.entries(texts)) {
    for (const node of all(`[data-ad=${part}]`)) node.textContent = text;
  }
  for (const node of all("img[data-ad=image]")) {
    if (image) Object.assign(node, { src: image.src, alt: ad.title }).removeAttribute("srcset");
    else node.remove();
  }

  if (!all("a")[0]) box.append(link(...box.childNodes));
  const { href, rel, target } = link();
  for (const node of all("a")) Object.assign(node, { href, rel, target });

  // Whatever the template leaves out of the label is added above it.
  if (all("[data-ad=label]")[0]) name.remove();
  all("[data-ad=why]")[0]?.replaceChildren(why);
  why.addEventListener("click", (event) => event.preventDefault()); // it may stand in a link
  why.className = "st-why";
  label.className = "st-label";
  if (label.firstChild) box.prepend(label);
  return box;
};
