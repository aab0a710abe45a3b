// The list of samples and its menus, which both follow the view.

const CARDS_AT_ONCE = 25;
const CARDS_IN_ONE_GO = 100; // More are added between the reader's clicks and scrolls.
const MOST_SIDES = 4;
const MOST_PRINTED = 2000; // Unasked. After "Show all", every sample is printed.
const MENUS = { show: ["show", "arm", "set", "measure"], status: ["status", "in"], task: ["task"] };
const SIDES = ["left", "right"];
const ASKED_OF_AN_ARM = ["reason", "retried", "truth", "part"];

let view = {};
let matching = [];
let wanted = 0;
let adding;

const viewIn = (address) => Object.fromEntries(new URLSearchParams(address.replace(/^#/, "")));
const addressOf = (keys) =>
  String(new URLSearchParams(Object.entries(keys).filter(([, one]) => one)));
const only = (keys) => Object.fromEntries(keys.map((key) => [key, view[key]]));

// The menus

const shortened = (label) => visible(data.shared ? label.replace(data.shared, "…") : label);

function option(label, keys) {
  const made = new Option("", addressOf(keys));
  made.dataset.name = shortened(label);
  return made;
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
  const rated = arms.filter((_, arm) => (data.votesCorrect ? votes : labels)[arm].size);
  byId("show").append(
    ...shows({}, ...general.filter(Boolean).map((show) => ({ show }))),
    ...group("As the decision counts", changes, perSample.gains.length ? rivals : [], {
      set: "decision",
    }),
    ...group("On the samples that every arm answered", changes, rivals),
    ...group("On all samples", changes, data.anythingFailed ? rivals : [], { set: "full" }),
    ...secondary.flatMap(({ name }) => group(`By ${name}`, changes, rivals, { measure: name })),
    ...group("By the labels", ["too-high", "too-low"], rated),
  );
  const statuses = new Set(items.flatMap((item) => item.outputs.flat().map((one) => one.status)));
  const words = [...statuses].sort().map((status) => option(status, { status }));
  byId("status").append(option("Any status", {}), ...words);
  byId("task").append(option("Any task", {}), ...tasks.map((task) => option(task, { task })));
  for (const id of SIDES) {
    byId(id).append(new Option("All arms", ""), ...arms.map((arm) => new Option(shortened(arm), arm)));
    byId(id).parentElement.hidden = arms.length <= MOST_SIDES;
  }
}

// The view with some keys changed. Every other filter stays, but not a single sample's.
const changed = (keys) => ({ ...view, sample: "", at: "", ...keys });

function chosenIn(id, value) {
  const keepsArm = ASKED_OF_AN_ARM.some((key) => view[key]);
  const unset = MENUS[id].filter((key) => !(key === "in" && keepsArm)).map((key) => [key, ""]);
  return changed({ ...Object.fromEntries(unset), ...viewIn(value) });
}

// What the first choice of Show lists: all that a link's filter, or else the other menus, leave.
function unfilteredName() {
  const linked = conditionsOf({ ...view, show: "", status: "", task: "", sample: "" });
  if (linked.length) return shortened(linked.map(([named]) => named).join(" · "));
  return view.status || view.task || view.q ? "All that match" : "All samples";
}

// A link can ask for what a menu does not offer. The menu then says so, for as long as it holds.
// Each option counts the samples that choosing it would list.
function setMenu(id) {
  const [menu, keys] = [byId(id), only(MENUS[id])];
  const value = keys[id] && keys[id] !== "all" ? addressOf(keys) : "";
  menu.querySelector(".linked")?.remove();
  if (![...menu.options].some((one) => one.value === value)) {
    menu.add(Object.assign(option(conditionsOf(keys)[0][0], keys), { className: "linked" }));
  }
  menu.value = value;
  if (id === "show") menu.options[0].dataset.name = unfilteredName();
  for (const one of menu.options) {
    const n = itemsOf(chosenIn(id, one.value)).length;
    one.text = `${one.dataset.name} (${n.toLocaleString("en")})`;
  }
}

// The list

function showView() {
  Object.keys(MENUS).forEach(setMenu);
  SIDES.forEach((id, side) => (byId(id).value = arms[pairOf(view)?.[side]] ?? ""));
  // Setting it anew would end the composition of a character that takes several keys.
  if (byId("search").value !== (view.q ?? "")) byId("search").value = view.q ?? "";
  sought = patternOf(view.q);
  matching = itemsOf(view);
  const names = conditionsOf(view).map(([named]) => named);
  if (sought) names.push(`search “${view.q.trim()}”`);
  byId("view").textContent = visible(names.join(" · ") || "All samples");
  byId("clear").hidden = !names.length;
  byId("save").hidden = !matching.length;
  byId("cards").replaceChildren();
}

function armsInFocus() {
  const asked = arms.indexOf(view.arm ?? view.in);
  if (pairOf(view)) return [...new Set(pairOf(view))];
  if (arms.length > MOST_SIDES && asked > 0) return [0, asked];
  return [...arms.keys()].slice(0, 3 * MOST_SIDES);
}

// Lists the first `n` samples, `atOnce` more of them before it returns. Gives the first new card.
function list(n, atOnce = CARDS_IN_ONE_GO) {
  clearTimeout(adding);
  wanted = Math.min(n, matching.length);
  const [from, focus] = [byId("cards").childElementCount, armsInFocus()];
  const cards = matching.slice(from, Math.min(wanted, from + atOnce)).map((one) => card(one, focus));
  byId("cards").append(...cards);
  if (from + cards.length < wanted) adding = setTimeout(list, 0, wanted);
  byId("more").hidden = byId("all").hidden = wanted === matching.length;
  const count =
    `${matching.length.toLocaleString("en")} of ${plural(items.length, "sample")}` +
    (wanted < matching.length ? `; the first ${wanted.toLocaleString("en")} are listed.` : ".") +
    (!matching.length && byId("left-out") ? " The page holds only a draw of them." : "");
  if (byId("count").textContent !== count) byId("count").textContent = count;
  return cards[0];
}

function saveListed() {
  const stem = byId("view").textContent.match(/[\p{L}\p{N}_]+/gu)?.join("-").slice(0, 80);
  saveFile(`${stem ?? "samples"}.csv`, csvOf(matching));
}

function prepareToPrint() {
  list(matching.length <= MOST_PRINTED ? Infinity : wanted, Infinity);
  for (const fold of document.querySelectorAll("#findings details")) fold.open = true;
}

byId("more").addEventListener("click", () => list(wanted + CARDS_AT_ONCE).focus());
byId("all").addEventListener("click", () => list(Infinity).focus({ preventScroll: true }));
byId("save").addEventListener("click", saveListed);
addEventListener("beforeprint", prepareToPrint);
matchMedia("print").addEventListener("change", ({ matches }) => matches && prepareToPrint());
fillMenus();
byId("filters").hidden = byId("listing").hidden = false;
