// Saves the listed samples, and the report's table, as files.

function download(name, ...contents) {
  const href = URL.createObjectURL(new Blob(contents, { type: "application/octet-stream" }));
  Object.assign(element("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Without this mark, Excel reads a CSV in the machine's own encoding.
const saveFile = (name, content) => download(name, name.endsWith(".csv") ? "\ufeff" : "", content);

// A spreadsheet would run a text that starts like a formula.
function csvField(value) {
  if (typeof value !== "string") return value ?? "";
  const formula = /^(?:\s*[=+\-@＝＋－＠]|[\t\r])/.test(value) && !/^-\d+(?:\.\d+)?$/.test(value);
  return `"${formula ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

const turnsText = (turns) =>
  turns?.map(({ role, text, calls = [] }) => [`${role}: ${text}`, ...calls].join("\n")).join("\n");

// A row for each output, and then the sample's own columns. A column is a name and its getter.
function csvOf(chosen) {
  const rows = chosen.flatMap((item) =>
    item.outputs.flatMap((outputs, arm) => outputs.map((one) => [one, item, arm])),
  );
  const ifAny = (...columns) =>
    columns.filter(([, get]) => rows.some((row) => (get(...row) ?? "") !== ""));
  const missed = ({ parts = [] }) => parts.filter(({ score }) => (score ?? 1) < 1);
  const columns = [
    ["sample_id", (_, { sample }) => sample.id],
    ["prompt", (_, { sample }) => sample.prompt ?? turnsText(sample.turns)],
    ["reference", (one, { sample }) => one.reference ?? sample.reference],
    ["arm", (_, __, arm) => arms[arm]],
    ...ifAny(["replicate", replicateOf]),
    ["repeat", (one) => one.repeat ?? 0],
    ...["status", "score"].map((key) => [key, (one) => one[key]]),
    ...ifAny(
      ["label", (one, item, arm) => ratingOf(labels, item, arm, one)],
      ["vote", (one, item, arm) => ratingOf(votes, item, arm, one)],
    ),
    ...["read", "output", "reason"].map((key) => [key, (one) => one[key]]),
    ...ifAny(
      ["tool_calls", (one) => one.calls?.join("\n")],
      ["transcript", (one) => turnsText(one.transcript)],
      ["logprobs", (one) => one.logprobs && JSON.stringify(one.logprobs)],
      ["not_met", (one) => missed(one).map(({ name }) => name).join("\n")],
    ),
    ...secondary.flatMap(({ name }) => [
      [name, (one) => secondaryOf(one).get(name)],
      ...ifAny([`${name} reason`, (one) => new Map(one.reasons).get(name)]),
    ]),
  ];
  const taken = new Set(columns.map(([name]) => name));
  for (const name of new Set(chosen.flatMap((item) => item.columns.map(([column]) => column)))) {
    const get = (_, item) => item.columns.find(([column]) => column === name)?.[1];
    columns.push([taken.has(name) ? `sample's ${name}` : name, get]);
  }
  const lines = rows.map((row) => columns.map(([, get]) => get(...row)));
  return [columns.map(([name]) => name), ...lines]
    .map((line) => `${line.map(csvField).join(",")}\r\n`)
    .join("");
}

for (const button of document.querySelectorAll("[data-file]")) {
  const name = button.dataset.file;
  button.addEventListener("click", () => saveFile(name, data.files[name]));
  button.hidden = false;
}
