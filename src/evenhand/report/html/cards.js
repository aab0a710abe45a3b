// A sample's card, with the arms side by side. Text reaches the page through text nodes alone.

const END = { chars: 260, lines: 5 };
let sought = null;

const holdsSought = (value) => sought !== null && textsIn(value).some((one) => sought.test(one));

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.flat(Infinity).filter(Boolean));
  return made;
}

// A control character would be invisible, so it is shown by its picture.
const visible = (content) =>
  content
    .replaceAll("\r\n", "\n")
    .replace(/[\0-\x08\v-\x1f]/g, (control) => String.fromCharCode(0x2400 + control.charCodeAt()));

function marked(content) {
  const parts = sought ? visible(content).split(sought) : [visible(content)];
  return parts.map((part, i) => (i % 2 ? element("mark", "", part) : part));
}

// Where `read` stands in the text: its last place as a whole word, or else its last place.
function placeOf(read, content) {
  const last = read ? content.lastIndexOf(read) : -1;
  const joins = (at) => /^[\p{L}\p{N}]{2}$/u.test(content.slice(Math.max(at - 1, 0), at + 1));
  for (let at = last; at >= 0; at = at ? content.lastIndexOf(read, at - 1) : -1) {
    if (!joins(at) && !joins(at + read.length)) return at;
  }
  return last;
}

// A long text keeps its start and its end in view, and the rest unfolds in place.
function abridged(content) {
  const head = content.slice(0, END.chars).split("\n", END.lines).join("\n");
  const tail = content.slice(-END.chars).split("\n").slice(-END.lines).join("\n");
  // Neither end may part the two halves of one character.
  const [from, to] = [head.length, content.length - tail.length].map(
    (at) => at + /[\udc00-\udfff]/.test(content.charAt(at)),
  );
  const middle = content.slice(from, to);
  const long = middle.length > END.chars || middle.split("\n").length > END.lines;
  if (!long || holdsSought(content)) return marked(content);
  const rest = Object.assign(element("span", "rest", marked(middle)), { hidden: true });
  const more = element("button", "gap", `… ${plural(middle.length, "more character")}`);
  more.addEventListener("click", () => {
    Object.assign(rest, { hidden: false, tabIndex: -1 }).focus({ preventScroll: true });
    more.remove();
  });
  return [marked(content.slice(0, from)), more, rest, marked(content.slice(to))];
}

function text(content, className = "", read = "") {
  if (!content) return null;
  const at = placeOf(read, content);
  const parts =
    at < 0
      ? abridged(content)
      : [
          abridged(content.slice(0, at)),
          Object.assign(element("mark", "read", abridged(read)), { title: "What the judge read" }),
          abridged(content.slice(at + read.length)),
        ];
  return Object.assign(element("div", `text ${className}`, parts), { dir: "auto" });
}

const name = (content) => element("bdi", "", marked(content));
const remark = (content) => element("span", "remark", content);
const plural = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

function armName(arm) {
  const start = data.shared && element("span", "shared", visible(data.shared));
  return element("bdi", "", start, visible(arms[arm].slice(data.shared.length)));
}

function field(label, content) {
  return content && element("div", "field", element("bdi", "label", label), text(content));
}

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
  const rounded = Number(score.toPrecision(6));
  return element("span", `badge ${tone}`, `${sign}${visible(what)} ${rounded}`);
}

function badge({ status = "ok", score }) {
  if (status !== "ok") return element("span", "badge failed", name(status));
  return scoreBadge("score", score, scale);
}

function otherBadges(output, label) {
  const scores = secondaryOf(output);
  const others = secondary.map((one) => scoreBadge(one.name, scores.get(one.name), one));
  return element("span", "others", scoreBadge("label", label, scale), others);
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
  if (file.text) return folded(caption, file.text, () => text(file.text, "code"));
  return element("div", "remark", caption, file.bytes ? ", no preview" : "");
}

const fileViews = ({ files = [] }) => files.map(fileView);
const turnView = (turn) => [field(turn.role, turn.text), fileViews(turn)];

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
    text(step.output, step.kind === "tool" ? "code" : ""),
    (step.calls ?? []).map((call) => text(call, "code")),
    field("Reason", step.reason),
    fileViews(step),
  );
}

function stepsView({ steps }) {
  if (!steps) return null;
  const title = steps.some((step) => step.kind === "action") ? "Trajectory" : "Steps";
  return folded(`${title} (${steps.length})`, steps, () => steps.map(stepView));
}

function sentView({ sent }, arm) {
  if (!sent) return null;
  const turns = sent.map((turn, i) => turn ?? firstTurns[arm][i]);
  return folded("Prompt as sent", null, () => turns.map(turnView));
}

function outputView(output, arm, several, label) {
  const unplaced = !output.output?.includes(output.read);
  const remarks = [
    !arm && arms.length > 1 && "baseline",
    several && `repeat ${output.repeat ?? 0}`,
    output.tokens && plural(output.tokens, "token"),
    output.truncated && "hit the token limit",
    output.cap_hit && "hit a cap",
  ];
  return element(
    "div",
    "output",
    element(
      "div",
      "heading",
      element("h5", "", armName(arm)),
      badge(output),
      otherBadges(output, label),
      remark(remarks.filter(Boolean).join(" · ")),
    ),
    text(output.output, "", output.read),
    fileViews(output),
    unplaced && field("The judge read", output.read),
    field("Reason", output.reason),
    field("Revised prompt", output.revised_prompt),
    thinkingView(output),
    stepsView(output),
    sentView(output, arm),
  );
}

// Of many arms, those in `focus` stand open and the rest unfold.
function card({ sample, outputs }, focus) {
  const { turns = [], columns = [] } = sample;
  const href = `#${new URLSearchParams({ sample: sample.id })}`;
  const columnViews = () => columns.map(([column, value]) => field(column, value));
  const asked = element(
    "div",
    "asked",
    element("h4", "", Object.assign(element("a", "", name(sample.id)), { href })),
    turns.map(turnView),
    text(sample.prompt),
    fileViews(sample),
    field("Reference", sample.reference),
    // With no prompt, the columns are the question.
    columns.length && (sample.prompt ? folded("Columns", columns, columnViews) : columnViews()),
  );
  const side = (arm) => {
    const [repeats, label] = [outputs[arm], labels[arm].get(sample.id)];
    const views = repeats.map((one) => outputView(one, arm, repeats.length > 1, label));
    return element("div", "arm", views);
  };
  const sides = (some) => element("div", "arms", some.map(side));
  const rest = [...arms.keys()].filter((arm) => !focus.includes(arm));
  const others = rest.map((arm) => outputs[arm]);
  const more = rest.length && folded(plural(rest.length, "more arm"), others, () => sides(rest));
  const made = element("article", "", asked, sides(focus), more);
  made.tabIndex = -1;
  return made;
}
