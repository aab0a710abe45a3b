// A sample's card, with the arms side by side.

const MOST_TURNS = 4;
const MOST_RUNS = 2;

const name = (content) => element("bdi", "", marked(content));
const remark = (content) => element("span", "remark", content);
const plural = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

function armName(arm) {
  const start = data.shared && element("span", "shared", visible(data.shared));
  return element("bdi", "", start, visible(arms[arm].slice(data.shared.length)));
}

const labelled = (label, ...views) =>
  element("div", "field", element("bdi", "label", visible(label)), element("div", "said", views));
const field = (label, content) => content && labelled(label, text(content));

// It starts open where it holds what was searched for, and is filled only once it is open.
function folded(summary, searched, contents) {
  const made = element("details", "", element("summary", "", summary));
  const fill = () => made.childElementCount === 1 && made.append(element("div", "", contents()));
  made.addEventListener("toggle", fill);
  if (holdsSought(searched)) {
    made.open = true;
    fill();
  }
  return made;
}

function scoreBadge(what, score, ends) {
  if (score === undefined || score === null) return null;
  const tone = score === ends.best ? "best" : score === ends.worst ? "worst" : "plain";
  const sign = { best: "✓ ", worst: "✗ ", plain: "" }[tone];
  const rounded = Number.isInteger(score) ? score : Number(score.toPrecision(4));
  return element("span", `badge ${tone}`, `${sign}${what && `${visible(what)} `}${rounded}`);
}

function badge({ status = "ok", score }, what = "score") {
  if (status !== "ok") return element("span", "badge failed", name(status));
  return scoreBadge(what, score, scale);
}

function otherBadges(output, item, arm) {
  const scores = secondaryOf(output);
  const others = secondary.map((one) => scoreBadge(one.name, scores.get(one.name), one));
  const people = [
    scoreBadge("label", ratingOf(labels, item, arm, output), scale),
    scoreBadge("vote", ratingOf(votes, item, arm, output), { best: 1, worst: 0 }),
  ];
  return element("span", "others", people, others);
}

// The parts of a card

function fileView(file) {
  const size = file.width ? `${file.width}×${file.height}` : plural(file.bytes, "byte");
  const caption = [name(file.name), `, ${size}`];
  if (thumbnails[file.sha256]) {
    const src = `data:image/jpeg;base64,${thumbnails[file.sha256]}`;
    const image = Object.assign(element("img"), { src, alt: file.name });
    return element("figure", "picture", image, element("figcaption", "", caption));
  }
  if (file.text) return folded(caption, file.text, () => code(file.text));
  return element("div", "remark", caption, file.bytes ? ", no preview" : "");
}

const fileViews = ({ files = [] }) => files.map(fileView);
const callViews = ({ calls = [] }) => calls.map(code);

function spoken(role, ...said) {
  return Object.assign(labelled(role, said), { className: `field turn ${role}` });
}

function turnView(turn) {
  const words = (turn.role === "tool" ? code : text)(turn.text);
  return spoken(turn.role, words, callViews(turn), fileViews(turn));
}

// Of a long history, the last turns stand open.
function historyView(turns) {
  const earlier = turns.length > MOST_TURNS + 1 ? turns.slice(0, -MOST_TURNS) : [];
  const title = plural(earlier.length, "earlier turn");
  return [
    earlier.length && folded(title, earlier, () => earlier.map(turnView)),
    turns.slice(earlier.length).map(turnView),
  ];
}

// The turns between those that the card gives for all arms, and the arm's last reply.
function ownTurns({ transcript, output }, { turns = [], prompt }) {
  const given = [...turns.filter((turn) => turn.role !== "system"), { role: "user", text: prompt }];
  const isGiven = ({ role, text }, i) => role === given[i]?.role && text === given[i].text;
  const last = transcript.at(-1);
  const own = last.role === "assistant" && last.text === (output ?? "") ? -1 : undefined;
  return transcript.slice(Math.max(transcript.findIndex((...at) => !isGiven(...at)), 0), own);
}

function replyView(output, sample) {
  const reply = [text(output.output, output.read), callViews(output)];
  if (!output.transcript) return reply;
  const replied = output.output || output.calls;
  return [ownTurns(output, sample).map(turnView), replied && spoken("assistant", reply)];
}

function partsView({ parts = [] }, of = "") {
  const item = ({ name: part, score, reason, weight }) => {
    const [tone, sign, said] =
      { 1: ["best", "✓", "met"], 0: ["worst", "✗", "not met"] }[score] ??
      ["plain", String(score ?? "?"), String(score ?? "no ruling")];
    const mark = element("span", "sign", sign);
    mark.setAttribute("role", "img");
    mark.setAttribute("aria-label", said);
    const weighs = (weight ?? 1) !== 1 && remark(` weight ${weight}`);
    return element("li", tone, mark, element("div", "", name(part), weighs, text(reason)));
  };
  const own = parts.filter((part) => (part.of ?? "") === of);
  return own.length && element("ul", "parts", own.map(item));
}

// A ruling's parts hold its reasons, where it has parts.
function rulingViews(output) {
  const reasons = new Map(output.reasons);
  const own = partsView(output);
  const others = secondary.map(({ name: measure }) => {
    const parts = partsView(output, measure);
    return parts ? labelled(measure, parts) : field(measure, reasons.get(measure));
  });
  return [!(own && isOk(output)) && field("Reason", output.reason), own, others];
}

function likelihoodView({ logprobs }) {
  if (!logprobs) return null;
  const letter = (i) => (logprobs.length > 1 ? `${String.fromCharCode(65 + i)}\u00a0` : "");
  const each = logprobs.map((one, i) => letter(i) + (one?.toFixed(2) ?? "-∞").replace("-", "−"));
  return field("Log-likelihood", each.join("  ·  "));
}

function thinkingView({ thinking }) {
  return thinking && folded("Thinking", thinking, () => text(thinking));
}

function stepView(step, i) {
  return element(
    "div",
    "step",
    element("div", "heading", element("b", "", `${i + 1}. ${step.kind}`), badge(step)),
    field("Asked", step.sent),
    thinkingView(step),
    (step.kind === "tool" ? code : text)(step.output),
    callViews(step),
    field("Reason", step.reason),
    fileViews(step),
  );
}

function stepsView({ steps }) {
  if (!steps) return null;
  const title = steps.some((step) => step.kind === "action") ? "Trajectory" : "Steps";
  return folded(`${title} (${steps.length})`, steps, () => steps.map(stepView));
}

function sentView({ sent, run }) {
  if (!sent) return null;
  const turns = sent.map((turn, i) => turn ?? firstTurns[run][i]);
  return folded("Prompt as sent", null, () => turns.map(turnView));
}

function outputView(output, item, arm) {
  const several = item.outputs[arm].some((one) => one.run === output.run && one.repeat);
  const unplaced = !output.output?.includes(output.read);
  const remarks = [
    !arm && arms.length > 1 && "baseline",
    replicateOf(output) && `replicate: ${visible(replicateOf(output))}`,
    several && `repeat ${output.repeat ?? 0}`,
    output.tokens && plural(output.tokens, "token"),
    output.truncated && "hit the token limit",
    output.cap_hit && (output.ended ? "cut off at the turn limit" : "hit a cap"),
    output.ended === "tool_call" && "ended on a tool call",
  ];
  return element(
    "div",
    "output",
    element(
      "div",
      "heading",
      element("h5", "", armName(arm)),
      badge(output),
      otherBadges(output, item, arm),
      remark(remarks.filter(Boolean).join(" · ")),
    ),
    replyView(output, item.sample),
    fileViews(output),
    likelihoodView(output),
    field("Reference, as its options were shuffled", output.reference),
    unplaced && field("The judge read", output.read),
    rulingViews(output),
    field("Revised prompt", output.revised_prompt),
    thinkingView(output),
    stepsView(output),
    sentView(output),
  );
}

const columnViews = (columns) => columns.map(([column, value]) => field(column, value));

// Of many replicates, the first stands open, and the others unfold under their scores.
function sideView(item, arm) {
  const outputs = item.outputs[arm];
  const many = new Set(outputs.map((one) => one.run)).size > MOST_RUNS;
  const later = outputs.filter((one) => many && one.run !== outputs[0].run);
  const views = (some) => some.map((one) => outputView(one, item, arm));
  const title = () => [plural(new Set(later.map((one) => one.run)).size, "more replicate"), " "];
  const fields = arm === item.firstArm ? item.rowFields : [];
  return element(
    "div",
    "arm",
    views(outputs.slice(0, outputs.length - later.length)),
    many && folded([title(), later.map((one) => badge(one, ""))], later, () => views(later)),
    fields.length && folded("Other fields of its row", fields, () => columnViews(fields)),
  );
}

// Of many arms, those in `focus` stand open and the rest unfold.
function card(item, focus) {
  const { sample, outputs, columns } = item;
  const { turns = [], calls } = sample;
  const href = `#${new URLSearchParams({ sample: sample.id })}`;
  // With no prompt and no conversation, the columns are the question.
  const asks = sample.prompt || turns.length;
  const asked = element(
    "div",
    "asked",
    element("h4", "", Object.assign(element("a", "", name(sample.id)), { href })),
    historyView(turns),
    text(sample.prompt),
    fileViews(sample),
    calls ? labelled("Reference", callViews(sample)) : field("Reference", sample.reference),
    columns.length &&
      (asks ? folded("Columns", columns, () => columnViews(columns)) : columnViews(columns)),
  );
  const side = (arm) => sideView(item, arm);
  const sides = (some) => element("div", "arms", some.map(side));
  const rest = [...arms.keys()].filter((arm) => !focus.includes(arm));
  const others = rest.map((arm) => outputs[arm]);
  const more = rest.length && folded(plural(rest.length, "more arm"), others, () => sides(rest));
  const made = element("article", "", asked, sides(focus), more);
  made.tabIndex = -1;
  return made;
}
