// The reader's moves. The address holds the view, and each step of the history its place.

const MOST_REMEMBERED = 8;
const sectionLinks = [...document.querySelectorAll("nav a")].map((one) => [one, one.hash.slice(1)]);
const remembered = new Map(); // For the last steps: their cards as they were unfolded, and the focus.

let followed = { address: null, filters: null };
let noting;

// A step to another section keeps the list as it is.
function follow() {
  view = location.hash.includes("=") ? viewIn(location.hash) : {};
  const filters = addressOf({ ...view, at: "" });
  if (filters !== followed.filters) {
    showView();
    list(CARDS_AT_ONCE);
  }
  followed = { address: location.hash, filters };
  // To set `hash` would write the whole address, and followLink would pass the link over.
  for (const [link, at] of sectionLinks) link.href = `#${filters ? addressOf({ ...view, at }) : at}`;
}

// A place in the list is known by a card, since the cards above it may change their heights.
function notePlace() {
  clearTimeout(noting);
  if (followed.address !== location.hash) return;
  const cards = [...byId("cards").children];
  const inList = byId("cards").getBoundingClientRect().top < 0;
  const card = inList ? cards.findIndex((one) => one.getBoundingClientRect().bottom > 0) : -1;
  const top = (cards[card] ?? document.body).getBoundingClientRect().top;
  const step = history.state?.step ?? Math.random();
  history.replaceState({ step, wanted, card, top }, "");
  remembered.delete(step);
  remembered.set(step, { cards, focus: document.activeElement });
  if (remembered.size > MOST_REMEMBERED) remembered.delete(remembered.keys().next().value);
}

function returnTo(place) {
  const { cards, focus } = remembered.get(place.step) ?? {};
  if (cards) byId("cards").replaceChildren(...cards);
  const listed = byId("cards").childElementCount;
  list(Math.max(place.wanted, listed), Math.max(place.card - listed, 0) + CARDS_IN_ONE_GO);
  const anchor = byId("cards").children[place.card] ?? document.body;
  scrollBy(0, anchor.getBoundingClientRect().top - place.top);
  focus?.focus({ preventScroll: true });
}

function arrive() {
  follow();
  if (history.state) return returnTo(history.state);
  const hasView = Object.keys(view).length;
  const section = byId(hasView ? (view.at ?? "outputs") : location.hash.slice(1));
  section?.scrollIntoView();
  section?.querySelector("[tabindex='-1']")?.focus({ preventScroll: true });
}

function stepTo(address, replace = false) {
  notePlace();
  history[replace || address === location.hash ? "replaceState" : "pushState"](null, "", address);
}

function choose(keys, replace) {
  stepTo(`#${addressOf(keys) || "outputs"}`, replace);
  follow();
}

// The browser would do nothing for a link to the view that is in the address already.
function followLink(event) {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  stepTo(link.hash);
  arrive();
}

// A table scrolls under its first column, which would hide the link that has the focus.
function uncover({ target }) {
  const cover = target.closest?.("td")?.parentElement.firstElementChild;
  if (!cover) return;
  const hidden = cover.getBoundingClientRect().right + 8 - target.getBoundingClientRect().left;
  if (hidden > 0) target.closest(".scroll").scrollLeft -= hidden;
}

for (const id of Object.keys(MENUS)) {
  byId(id).addEventListener("change", () => choose(chosenIn(id, byId(id).value)));
}
for (const id of SIDES) {
  byId(id).addEventListener("change", () => {
    const sides = SIDES.map((side) => [side, byId(id).value && byId(side).value]);
    choose(changed({ sample: view.sample, ...Object.fromEntries(sides) }));
  });
}
// One search is one step back, however many keys it took.
byId("search").addEventListener("input", ({ target }) =>
  choose(changed({ q: target.value }), "q" in view),
);
byId("clear").addEventListener("click", () => {
  stepTo(`#${addressOf(only(SIDES)) || "outputs"}`);
  arrive();
});
addEventListener("click", followLink);
addEventListener("focusin", uncover);
addEventListener("scroll", () => {
  clearTimeout(noting);
  noting = setTimeout(notePlace, 250);
});
// The event comes late, and by then the reader may have typed another view.
addEventListener("hashchange", ({ newURL }) => newURL === location.href && arrive());
history.scrollRestoration = "manual";
arrive();
