// The list of samples. The address holds the view: the menus write it, and the list follows it.

const CARDS_AT_ONCE = 25;
const MOST_SIDES = 4;
const MOST_PRINTED = 2000; // Unasked. After "Show all", every sample is printed.
const MENUS = { show: ["show", "arm", "set", "measure"], status: ["status", "in"], task: ["task"] };
const UNLISTED = ["sample", "reason", "retried", "truth", "given", "column", "value"];

let view = {};
let matching = [];

const viewIn = (address) => Object.fromEntries(new URLSearchParams(address.replace(/^#/, "")));
const addressOf = (keys) =>
  String(new URLSearchParams(Object.entries(keys).filter(([, one]) => one)));
const only = (keys) => Object.fromEntries(keys.map((key) => [key, view[key]]));

// The menus

function option(label, keys) {
  const named = visible(data.shared ? label.replace(data.shared, "…") : label);
  return new Option(`${named} (${itemsOf(keys).length.toLocaleString("en")})`, addressOf(keys));
}

function fillMenus() {
  const rivals = arms.slice(1);
  const shows = (...some) => some.map((keys) => option(showOf(keys).name, keys));
  const group = (label, kinds, among, keys = {}) => {
    const views = among.flatMap((arm) => kinds.map((show) => ({ show, arm, ...keys })));
    return views.length ? [Object.assign(element("optgroup", "", shows(...views)), { label })] : [];
  };
  const changes = ["improved", "regressed"];
  const general = [
    rivals.length && "disagree",
    "worst",
    ...(items.some((item) => !item.common) ? ["common", "excluded"] : []),
  ];
  byId("show").append(
    ...shows({}, ...general.filter(Boolean).map((show) => ({ show }))),
    ...group("On the intersection, as under Scores", changes, rivals),
    ...group("As under Full set", changes, data.anythingFailed ? rivals : [], { set: "full" }),
    ...secondary.flatMap(({ name }) => group(`By ${name}`, changes, rivals, { measure: name })),
    ...group("By the labels", ["too-high", "too-low"], arms.filter((_, arm) => labels[arm].size)),
  );
  const statuses = new Set(items.flatMap((item) => item.outputs.flat().map((one) => one.status)));
  const words = [...statuses].sort().map((status) => option(status, { status }));
  byId("status").append(option("Any status", {}), ...words);
  byId("task").append(option("Any task", {}), ...tasks.map((task) => option(task, { task })));
}

// A link can ask for what a menu does not offer. The menu then says so, for as long as it holds.
function setMenu(id) {
  const [menu, keys] = [byId(id), only(MENUS[id])];
  const value = keys[id] && keys[id] !== "all" ? addressOf(keys) : "";
  menu.querySelector(".linked")?.remove();
  menu.value = value;
  if (menu.value === value && menu.selectedIndex >= 0) return;
  menu.add(Object.assign(option(conditionsOf(keys)[0][0], keys), { className: "linked" }));
  menu.value = value;
}

function choose(keys, replace = false) {
  const kept = Object.entries(view).filter(([key]) => ![...UNLISTED, "at"].includes(key));
  const address = `#${addressOf({ ...Object.fromEntries(kept), ...keys }) || "outputs"}`;
  history[replace ? "replaceState" : "pushState"](null, "", address);
  follow();
}

// The list

function follow() {
  view = location.hash.includes("=") ? viewIn(location.hash) : {};
  Object.keys(MENUS).forEach(setMenu);
  // Setting it anew would end the composition of a character that takes several keys.
  if (byId("search").value !== (view.q ?? "")) byId("search").value = view.q ?? "";
  sought = patternOf(view.q);
  matching = itemsOf(view);
  const names = conditionsOf(view).map(([named]) => named);
  if (sought) names.push(`search “${view.q.trim()}”`);
  byId("view").textContent = visible(names.join(" · ") || "All samples");
  byId("clear").hidden = !names.length;
  byId("save").hidden = !matching.length;
  // A step to another section keeps the view.
  for (const [link, at] of sectionLinks) link.hash = names.length ? addressOf({ ...view, at }) : at;
  byId("cards").replaceChildren();
  list(CARDS_AT_ONCE);
}

function list(more) {
  const asked = arms.indexOf(view.arm ?? view.in);
  const first = [...arms.keys()].slice(0, 3 * MOST_SIDES);
  const focus = arms.length > MOST_SIDES && asked > 0 ? [0, asked] : first;
  const from = byId("cards").childElementCount;
  const cards = matching.slice(from, from + more).map((item) => card(item, focus));
  const listed = from + cards.length;
  byId("cards").append(...cards);
  byId("more").hidden = byId("all").hidden = listed === matching.length;
  byId("count").textContent =
    `${matching.length.toLocaleString("en")} of ${plural(items.length, "sample")}` +
    (listed < matching.length ? `; the first ${listed.toLocaleString("en")} are listed.` : ".") +
    (!matching.length && byId("left-out") ? " The page holds only a draw of them." : "");
  return cards[0];
}

function arrive() {
  follow();
  if (!Object.keys(view).length) return;
  const section = byId(view.at ?? "outputs");
  section?.scrollIntoView();
  section?.querySelector("[tabindex='-1']")?.focus({ preventScroll: true });
}

function save() {
  const file = new Blob(["\ufeff", csvOf(matching)], { type: "text/csv;charset=utf-8" });
  const stem = byId("view").textContent.match(/[\p{L}\p{N}_]+/gu)?.join("-").slice(0, 80);
  const href = URL.createObjectURL(file);
  Object.assign(element("a"), { href, download: `${stem ?? "samples"}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function prepareToPrint() {
  if (matching.length <= MOST_PRINTED) list(Infinity);
  for (const fold of document.querySelectorAll("#findings details")) fold.open = true;
}

const sectionLinks = [...document.querySelectorAll("nav a")].map((one) => [one, one.hash.slice(1)]);
for (const [id, keys] of Object.entries(MENUS)) {
  const unset = Object.fromEntries(keys.map((key) => [key, ""]));
  byId(id).addEventListener("change", () => choose({ ...unset, ...viewIn(byId(id).value) }));
}
// One search is one step back, however many keys it took.
byId("search").addEventListener("input", ({ target }) => choose({ q: target.value }, "q" in view));
byId("clear").addEventListener("click", () => (location.hash = "outputs"));
byId("more").addEventListener("click", () => list(CARDS_AT_ONCE).focus());
byId("all").addEventListener("click", () => list(Infinity).focus({ preventScroll: true }));
byId("save").addEventListener("click", save);
// The event comes late, and by then the reader may have typed another view.
addEventListener("hashchange", ({ newURL }) => newURL === location.href && arrive());
addEventListener("beforeprint", prepareToPrint);
matchMedia("print").addEventListener("change", ({ matches }) => matches && prepareToPrint());
fillMenus();
byId("filters").hidden = byId("listing").hidden = false;
arrive();
