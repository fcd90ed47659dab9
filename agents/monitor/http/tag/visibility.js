// Whether a reader can see an element.

// `outside` the window, an element that is fixed to it can't be scrolled to.
const isVisible = (target, outside) => {
  // The way up may lead through a web component, such as a drawer.
  for (let node = target; node; node = node.assignedSlot || node.parentElement || node.parentNode?.host) {
    const { opacity, position, clipPath, filter } = getComputedStyle(node);
    // Firefox's observers overlook a path that clips everything.
    if (/inset.(50%\)|(0px )*100%)|circle.0[p%]|opacity.0\)/.test(clipPath + filter)) return false;
    if (opacity < 0.1 || (outside && position === "fixed")) return false;
  }
  return getComputedStyle(target).visibility === "visible";
};

// More than a sliver must be left after clipping and scaling. An empty slot may have no width or no height to lose.
const isShown = ({ target, intersectionRect: part }) => {
  const sliver = Math.min(target.offsetHeight / 2, 20) - 1;
  return (
    part.width > Math.min(target.offsetWidth / 2, 20) - 1 &&
    part.height > sliver &&
    part.bottom + scrollY > sliver &&
    isVisible(target, part.bottom < sliver || part.top > innerHeight - sliver)
  );
};

const waitingTargets = new WeakMap();

// One observer serves all, so that slots that come near together are reported together.
// It is silent in a tab that is not shown, so such a tab counts nothing.
const near = new IntersectionObserver((entries) => {
  for (const entry of entries) if (entry.isIntersecting) waitingTargets.get(entry.target)(entry);
}, { rootMargin: "300px 0px" });

// Resolves once the target is in or near the window, and nothing hides it. After an abort it never does.
const whenShown = (target, signal) =>
  new Promise((done) => {
    const look = () => {
      if (signal.aborted) return;
      waitingTargets.set(target, (entry) => {
        near.unobserve(target);
        if (signal.aborted) return;
        if (target === document.documentElement || isShown(entry)) done();
        // No event tells of a change of style.
        else setTimeout(look, 200);
      });
      near.observe(target);
    };
    look();
  });

// Resolves once half of the box has been in view for a second on end, in a visible tab.
const whenViewed = (box, signal) =>
  new Promise((done) => {
    let inView, timer;
    const restart = () => {
      let ticks = 0;
      clearTimeout(timer);
      const tick = () => {
        ticks = isVisible(box) ? ticks + 1 : 0;
        if (ticks > 10) done();
        else if (!signal.aborted) timer = setTimeout(tick, 100);
      };
      if (inView && !document.hidden) tick();
    };
    const observer = new IntersectionObserver((entries) => {
      inView = entries.pop().intersectionRatio >= 0.5;
      restart();
    }, { threshold: 0.5 });
    observer.observe(box);
    document.addEventListener("visibilitychange", restart, { signal });
  });
