// Runs in an HTML ad's frame, and tells the tag once the creative has drawn something.
// A frame that is blocked, an error page in its place and a creative that stays blank all say nothing.
{
  const isPainted = (node, part) => {
    const { backgroundImage, backgroundColor, content } = getComputedStyle(node, part);
    if (part) return !/^(none|normal)$/.test(content);
    // The ground is white already.
    return backgroundImage !== "none" || !["rgba(0, 0, 0, 0)", "rgb(255, 255, 255)"].includes(backgroundColor);
  };

  const isDrawn = (node) => {
    const { width, height } = node.getBoundingClientRect();
    // Trackers are pixels, or are hidden. The body's background fills the frame, whatever its size.
    if ((width < 2 || height < 2) && !node.matches("html, body")) return false;
    if (node.localName === "img") return node.naturalWidth > 1;
    // What these hold can't be seen from here. A name with a dash is a custom element's.
    if (node.shadowRoot || /^(iframe|canvas|svg|video|object|embed|input)$|-/.test(node.localName)) return true;
    return [null, "::before", "::after"].some((part) => isPainted(node, part));
  };

  const look = () => {
    if (document.body?.innerText.trim() || [...document.querySelectorAll("*")].some(isDrawn)) {
      clearInterval(timer);
      parent.postMessage("smarttarget:rendered", "*");
    }
  };

  const timer = setInterval(look, 100);
  addEventListener("DOMContentLoaded", look);
}
