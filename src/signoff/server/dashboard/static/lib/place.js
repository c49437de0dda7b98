// The browser's Back returns to where the user was in a view. A view is drawn too late for the
// browser to do that by itself.

history.scrollRestoration = "manual";

/** Keep something with this entry of the browser's history. */
export const remember = (values) => history.replaceState({ ...history.state, ...values }, "");
export const remembered = (name) => history.state?.[name];

addEventListener(
  "click",
  ({ target }) => {
    const link = target.closest("a[href^='#']");
    if (link) remember({ place: { top: scrollY, link: link.getAttribute("href") } });
  },
  { capture: true },
);

export async function returnToPlace(screen) {
  const place = remembered("place");
  scrollTo(0, 0);
  if (!place) return;
  await screen.drawn();
  if (screen.signal.aborted || scrollY) return;
  scrollTo(0, place.top);
  const links = [...document.querySelectorAll("main a[data-row]")];
  links.find((link) => link.getAttribute("href") === place.link)?.focus({ preventScroll: true });
}
