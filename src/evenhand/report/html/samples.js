// What is known about each sample, and which samples a view holds. page.py and page_data.py say
// what the data holds. A view is the keys of the address, such as {show: "regressed", arm: "new"}.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { arms, runs, tasks, scale, secondary, perSample, firstTurns, thumbnails } = data;
const [labels, votes] = [data.labels, data.votes].map((some) => some.map((one) => new Map(one)));
const isOk = (output) => output.status === "ok";
const replicateOf = (output) => runs[output.run].replicate;
const items = data.samples.map(itemOf);

// A run is an arm, or one of its replicates.
function itemOf([sample, recorded, failures], at) {
  const outputs = arms.map(() => []);
  recorded.forEach((repeats, run) => {
    const { arm } = runs[run];
    for (const output of repeats.length ? repeats : [{ status: failures[arm] ?? "missing" }]) {
      outputs[arm].push(Object.assign(output, { run }));
    }
  });
  outputs.forEach((own, arm) => {
    // The audit can fail an output that its own row calls ok, unless another replicate is why.
    const explained = own.some((one) => one.status && replicateOf(one));
    for (const output of own) output.status ??= (!explained && failures[arm]) || "ok";
  });
  const task = tasks[perSample.tasks[at]];
  const scores = arms.map((_, arm) => perSample.scores[arm]?.[at] ?? null);
  // A sample that the results carry has the other fields of the first row that named it.
  const firstArm = runs[recorded.findIndex((repeats) => repeats.length)]?.arm;
  const shown = { sample_id: sample.id, prompt: sample.prompt, reference: sample.reference };
  const others = (sample.columns ?? []).filter(([column, value]) => shown[column] !== value);
  const [columns, rowFields] = [false, true].map((own) =>
    others.filter(([column]) => data.rowFields.includes(column) === own),
  );
  const common = !failures.length;
  return { at, sample, columns, rowFields, firstArm, outputs, failures, task, scores, common };
}

// People's label or vote for an output. Of several repeats, they saw one.
function ratingOf(ratings, item, arm, output) {
  const [score, repeat] = ratings[arm].get(item.sample.id) ?? [];
  return repeat === (output.repeat ?? 0) ? score : undefined;
}

// A secondary judge rules on any text, whatever its status. A call that failed left none.
function secondaryOf({ status, secondary: scores }) {
  return new Map(["error", "timeout", "input_mismatch"].includes(status) ? [] : scores);
}

// Above zero where the arm beats the baseline.
function lead(item, arm, { set, measure }) {
  const gain = (columns, ends) =>
    ((columns?.[arm]?.[item.at] ?? NaN) - (columns?.[0]?.[item.at] ?? NaN)) *
    (ends?.lowerIsBetter ? -1 : 1);
  if (measure) {
    const place = secondary.findIndex((one) => one.name === measure);
    return gain(perSample.secondary[place], secondary[place]);
  }
  if (set === "decision") return perSample.gains[arm]?.[item.at] ?? NaN;
  if (set === "full" && perSample.full_set.length) return gain(perSample.full_set, scale);
  return item.common ? gain(perSample.scores, scale) : 0;
}

// How far the judge's score lies above people's. It is NaN where they gave none.
function excess(item, arm) {
  const ratings = data.votesCorrect ? votes : labels;
  const seen = item.outputs[arm].find((one) => ratingOf(ratings, item, arm, one) !== undefined);
  return seen && isOk(seen) ? (seen.score ?? NaN) - ratingOf(ratings, item, arm, seen) : NaN;
}

// The two arms that the reader has set side by side, if any.
function pairOf({ left, right }) {
  if (!left && !right) return null;
  const [first, second] = [arms.indexOf(left), arms.indexOf(right)];
  return [first < 0 ? Number(second === 0) : first, second < 0 ? Number(first === 0) : second];
}

function disagrees(item, _, view) {
  const scores = pairOf(view)?.map((arm) => item.scores[arm]) ?? item.scores;
  return scores.some((score) => score !== scores[0]);
}

// The address holds only the ends of a long text.
const fits = (whole, wanted) =>
  whole === wanted || (wanted.length > 190 && Boolean(whole?.startsWith(wanted.slice(0, 90))));

// For each `show`: its name, given the arm's, and its test.
const SHOWS = new Map(
  Object.entries({
    all: [() => "All samples", () => true],
    common: [() => "Intersection", (item) => item.common],
    counted: [() => "Counted by the decision", (item) => perSample.gains[0]?.[item.at] !== null],
    excluded: [() => "Outside the intersection", (item) => !item.common],
    disagree: [() => "Arms disagree", disagrees],
    worst: [
      () => "Worst score in every arm",
      (item) => item.scores.every((score) => score === (scale.worst ?? NaN)),
    ],
    improved: [(arm) => `${arm} improved`, (...given) => lead(...given) > 0],
    regressed: [(arm) => `${arm} regressed`, (...given) => lead(...given) < 0],
    labelled: [(arm) => `${arm} is labelled`, (item, arm) => !isNaN(excess(item, arm))],
    "too-high": [(arm) => `${arm} judged too high`, (item, arm) => excess(item, arm) > 0],
    "too-low": [(arm) => `${arm} judged too low`, (item, arm) => excess(item, arm) < 0],
  }),
);

function showOf(view) {
  const [named, test] = SHOWS.get(view.show) ?? SHOWS.get("all");
  const arm = view.arm ? arms.indexOf(view.arm) : arms.length - 1;
  const counting = view.set === "decision" ? ", as the decision counts" : ", counting failures";
  const among = view.measure ? ` on ${view.measure}` : view.set ? counting : "";
  return { name: named(arms[arm]) + among, test: (item) => test(item, arm, view) };
}

// What an address asks for that this report lacks.
function unknownIn(view) {
  const measures = secondary.map(({ name }) => name);
  const known = [
    ...["arm", "in", "left", "right"].map((key) => [view[key], "arm", arms]),
    ...["measure", "of"].map((key) => [view[key], "measure", measures]),
    [view.show, "filter", [...SHOWS.keys()]],
  ];
  const [asked, kind] = known.find(([one, , names]) => one && !names.includes(one)) ?? [];
  return asked && `This report has no ${kind} named “${asked}”`;
}

// The conditions of a view, each with its name. `in` names the arm that they are asked of.
function conditionsOf(view) {
  if (unknownIn(view)) return [[unknownIn(view), () => false]];
  const arm = arms.indexOf(view.in);
  const where = arm < 0 ? "" : ` in ${view.in}`;
  const any = (test) => (item) => (item.outputs[arm] ?? item.outputs.flat()).some(test);
  const cell = ({ sample }) =>
    sample.columns?.find(([column]) => column === view.column)?.[1] ?? sample[view.column] ?? "";
  const confused = (output) =>
    isOk(output) &&
    fits(output.true_label, view.truth) &&
    fits(output.label ?? data.noLabel, view.given ?? "");
  // An arm's sample has one status, however many repeats it has.
  const ended =
    arm < 0
      ? any((output) => fits(output.status, view.status))
      : (item) => fits(item.failures[arm] ?? "ok", view.status);
  const missed = ({ name, of, score }) => name === view.part && of === view.of && (score ?? 1) < 1;
  const shown = showOf(view);
  return [
    view.sample && [`Sample ${view.sample}`, (item) => fits(item.sample.id, view.sample)],
    view.show && view.show !== "all" && [shown.name, shown.test],
    view.status === "*" && [`any failure${where}`, any((output) => !isOk(output))],
    view.status && view.status !== "*" && [`status ${view.status}${where}`, ended],
    view.reason && [`${view.reason}${where}`, any((output) => fits(output.reason, view.reason))],
    view.retried && [`retried${where}`, any((output) => output.retried)],
    view.truth && [`${view.truth} given as ${view.given}${where}`, any(confused)],
    view.part && [`${view.part} not met${where}`, any(({ parts }) => parts?.some(missed))],
    view.task && [`task ${view.task}`, (item) => item.task === view.task],
    view.column && [
      `${view.column} is ${view.value || "blank"}`,
      (item) => fits(String(cell(item)), view.value ?? ""),
    ],
  ].filter(Boolean);
}

function patternOf(words = "") {
  const escaped = words.trim().replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  return escaped ? new RegExp(`(${escaped.replace(/\s+/g, "\\s+")})`, "iu") : null;
}

const UNSEARCHED = new Set(["sha256", "status", "kind", "role", "sent", "secondary", "of"]);

function textsIn(value) {
  if (typeof value === "string") return [value];
  if (!value || typeof value !== "object") return [];
  return Object.entries(value).flatMap(([key, part]) => (UNSEARCHED.has(key) ? [] : textsIn(part)));
}

let lastSearch = { words: "", found: items };

// The sample whose id was searched for comes first.
function searchFor(words = "") {
  const pattern = patternOf(words);
  if (!pattern) return items;
  if (words === lastSearch.words) return lastSearch.found;
  const id = words.trim().toLowerCase();
  const isNamed = ({ sample, task }) =>
    [id, `${task}/${id}`.toLowerCase()].includes(sample.id.toLowerCase());
  const whole = (item) => (item.text ??= textsIn([item.sample, item.outputs]).join("\0"));
  const some = items.filter((item) => pattern.test(whole(item)));
  lastSearch = { words, found: [...some.filter(isNamed), ...some.filter((one) => !isNamed(one))] };
  return lastSearch.found;
}

function itemsOf(view) {
  const tests = conditionsOf(view).map(([, test]) => test);
  return searchFor(view.q).filter((item) => tests.every((test) => test(item)));
}
