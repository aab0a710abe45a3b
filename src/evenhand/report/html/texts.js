// Lays text out, folded, marked and with its code set apart. It reaches the page as text nodes.

const END = { chars: 260, lines: 5, linesOfCode: 15 };
const MOST_SEGMENTS = 9;
const WIDE = /[\u1100-\u11ff\u2e80-\ud7af\uf900-\ufaff\uff00-\uff60]/g;
const PYTHON = /^(?:(?:async )?def \w+\(|class \w+[:(]|import \w|from [\w.]+ import |assert | {4}\S)/m;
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
function abridged(content, lines) {
  // An East Asian character takes the room of two or three letters.
  const wide = (content.match(WIDE)?.length ?? 0) / (content.length || 1);
  const chars = Math.round((END.chars * lines) / END.lines / (1 + 1.5 * wide));
  const head = content.slice(0, chars).split("\n", lines).join("\n");
  const tail = content.slice(-chars).split("\n").slice(-lines).join("\n");
  // Neither end may part the two halves of one character.
  const [from, to] = [head.length, content.length - tail.length].map(
    (at) => at + /[\udc00-\udfff]/.test(content.charAt(at)),
  );
  const middle = content.slice(from, to);
  const long = middle.length > chars || middle.split("\n").length > lines;
  if (!long || holdsSought(content)) return marked(content);
  const rest = Object.assign(element("span", "rest", marked(middle)), { hidden: true });
  const more = element("button", "gap", `… ${plural(middle.length, "more character")}`);
  more.addEventListener("click", () => {
    Object.assign(rest, { hidden: false, tabIndex: -1 }).focus({ preventScroll: true });
    more.remove();
  });
  return [marked(content.slice(0, from)), more, rest, marked(content.slice(to))];
}

// The prose and the fenced code of a text. Where tests are run, code needs no fence.
function segmentsOf(content) {
  const segments = [];
  let fenced = false;
  for (const line of content.includes("```") ? content.split(/(?<=\n)/) : [content]) {
    const fence = /^ {0,3}```[^`]*$/.test(line);
    const code = fenced || fence;
    if (fence) fenced = !fenced;
    if (segments.at(-1)?.code === code) segments.at(-1).content += line;
    else segments.push({ content: line, code });
  }
  if (segments.length > MOST_SEGMENTS) return [{ content, code: false }];
  if (segments.length === 1 && data.runsCode) segments[0].code ||= PYTHON.test(content);
  return segments;
}

// `at` is where `read` starts. The lines of a program are not marked, since all of them would be.
function segmentView({ content, code }, at, read) {
  const part = (from, to) => abridged(content.slice(from, to), code ? END.linesOfCode : END.lines);
  const end = at + read.length;
  const marks = read && at >= 0 && at < content.length && !(code && read.includes("\n"));
  const mark = () =>
    Object.assign(element("mark", "read", part(at, end)), { title: "What the judge read" });
  const parts = marks ? [part(0, at), mark(), part(end)] : part(0);
  return code ? Object.assign(element("div", "code", parts), { dir: "ltr" }) : parts;
}

function text(content, read = "") {
  if (!content) return null;
  let at = placeOf(read, content);
  const parts = segmentsOf(content).map((segment) => {
    const view = segmentView(segment, at, read);
    at -= segment.content.length;
    return view;
  });
  return Object.assign(element("div", "text", parts), { dir: "auto" });
}

const code = (content) =>
  content && element("div", "text code", abridged(content, END.linesOfCode));
