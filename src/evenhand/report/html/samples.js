// What is known about each sample, and which samples a view holds. page.py and shown.py say what
// the data holds. A view is the keys of the address, such as {show: "regressed", arm: "new"}.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { arms, tasks, scale, secondary, perSample, firstTurns, thumbnails } = data;
const labels = data.labels.map((pairs) => new Map(pairs));
const isOk = (output) => output.status === "ok";
const items = data.samples.map(itemOf);

function itemOf([sample, recorded, failures], at) {
  const outputs = recorded.map((repeats) => (repeats.length ? repeats : [{}]));
  outputs.forEach((repeats, arm) => {
    // The audit can fail an output that its own row calls ok.
    for (const output of repeats) output.status ??= failures[arm] ?? "ok";
  });
  const task = tasks[perSample.tasks[at]];
  const scores = arms.map((_, arm) => perSample.scores[arm]?.[at] ?? null);
  return { at, sample, outputs, failures, task, scores, common: !failures.length };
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
  if (set === "full" && perSample.full_set.length) return gain(perSample.full_set, scale);
  return item.common ? gain(perSample.scores, scale) : 0;
}

// How far the judge's score lies above the label. It is NaN where there is none.
const excess = (item, arm) => (item.scores[arm] ?? NaN) - labels[arm]?.get(item.sample.id);

// The address holds only the ends of a long text.
const fits = (whole, wanted) =>
  whole === wanted || (wanted.length > 190 && Boolean(whole?.startsWith(wanted.slice(0, 90))));

// For each `show`: its name, given the arm's, and its test.
const SHOWS = new Map(
  Object.entries({
    all: [() => "All samples", () => true],
    common: [() => "Intersection", (item) => item.common],
    excluded: [() => "Outside the intersection", (item) => !item.common],
    disagree: [() => "Arms disagree", (item) => new Set(item.scores).size > 1],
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
  const arm = Math.max(arms.indexOf(view.arm), 0);
  const among = view.measure ? ` on ${view.measure}` : view.set ? ", counting failures" : "";
  return { name: named(arms[arm]) + among, test: (item) => test(item, arm, view) };
}

// The conditions of a view, each with its name. `in` names the arm that they are asked of.
function conditionsOf(view) {
  const arm = arms.indexOf(view.in);
  const where = arm < 0 ? "" : ` in ${view.in}`;
  const any = (test) => (item) => (item.outputs[arm] ?? item.outputs.flat()).some(test);
  const cell = ({ sample }) =>
    sample.columns?.find(([column]) => column === view.column)?.[1] ?? sample[view.column] ?? "";
  const labelled = (output) =>
    isOk(output) &&
    fits(output.true_label, view.truth) &&
    fits(output.label ?? data.noLabel, view.given ?? "");
  // An arm's sample has one status, however many repeats it has.
  const ended =
    arm < 0
      ? any((output) => fits(output.status, view.status))
      : (item) => fits(item.failures[arm] ?? "ok", view.status);
  const shown = showOf(view);
  return [
    view.sample && [`Sample ${view.sample}`, (item) => fits(item.sample.id, view.sample)],
    view.show && view.show !== "all" && [shown.name, shown.test],
    view.status === "*" && [`any failure${where}`, any((output) => !isOk(output))],
    view.status && view.status !== "*" && [`status ${view.status}${where}`, ended],
    view.reason && [`${view.reason}${where}`, any((output) => fits(output.reason, view.reason))],
    view.retried && [`retried${where}`, any((output) => output.retried)],
    view.truth && [`${view.truth} given as ${view.given}${where}`, any(labelled)],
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

const UNSEARCHED = new Set(["sha256", "status", "kind", "role", "sent", "secondary"]);

function textsIn(value) {
  if (typeof value === "string") return [value];
  if (!value || typeof value !== "object") return [];
  return Object.entries(value).flatMap(([key, part]) => (UNSEARCHED.has(key) ? [] : textsIn(part)));
}

// The sample whose id was searched for comes first.
function itemsOf(view) {
  const tests = conditionsOf(view).map(([, test]) => test);
  const chosen = items.filter((item) => tests.every((test) => test(item)));
  const pattern = patternOf(view.q);
  if (!pattern) return chosen;
  const id = view.q.trim().toLowerCase();
  const isNamed = ({ sample, task }) =>
    [id, `${task}/${id}`.toLowerCase()].includes(sample.id.toLowerCase());
  const whole = (item) => (item.text ??= textsIn([item.sample, item.outputs]).join("\0"));
  const found = chosen.filter((item) => pattern.test(whole(item)));
  return [...found.filter(isNamed), ...found.filter((item) => !isNamed(item))];
}

// A row for each output. A spreadsheet would run a text that starts like a formula.
function csvOf(chosen) {
  const field = (value) => {
    if (typeof value !== "string") return value ?? "";
    const formula =
      /^(?:\s*[=+\-@＝＋－＠]|[\t\r])/.test(value) && !/^-\d+(?:\.\d+)?$/.test(value);
    return `"${formula ? "'" : ""}${value.replaceAll('"', '""')}"`;
  };
  const header = ["sample_id", "prompt", "reference", "arm", "repeat", "status", "score"];
  const rows = chosen.flatMap(({ sample, outputs }) =>
    outputs.flatMap((repeats, arm) =>
      repeats.map((one) => [
        ...[sample.id, sample.prompt, sample.reference, arms[arm], one.repeat ?? 0, one.status],
        ...[one.score, one.read, one.output, one.reason],
        ...secondary.map(({ name }) => secondaryOf(one).get(name)),
      ]),
    ),
  );
  header.push("read", "output", "reason", ...secondary.map(({ name }) => name));
  return [header, ...rows].map((row) => `${row.map(field).join(",")}\r\n`).join("");
}
