// The data, and helpers that all parts of the page use.
// Users' text only ever enters the page as text nodes, through `html` and `svg`.

const NONE = -1;

const parsedParts = new Map();

/** One of the page's blocks of JSON, parsed on first use; null if there is none. */
function part(id) {
  if (!parsedParts.has(id)) {
    const element = document.getElementById(id);
    parsedParts.set(id, element && JSON.parse(element.textContent));
  }
  return parsedParts.get(id);
}

/** Turn an object of equally long arrays into an array of objects. */
function toRows(columns) {
  const keys = Object.keys(columns);
  return columns[keys[0]].map((_, index) => {
    const row = {};
    for (const key of keys) row[key] = columns[key][index];
    return row;
  });
}

const summary = part('summary');
const { results, causes, sequences, classes, headThreshold } = summary;
const comparing = results.length > 1;
const latest = results.at(-1);
const events = toRows(summary.events);
const identities = toRows(summary.identities);

// A sequence's block has the moments of its events and the spans of its identities, in the order of these rows.
const eventsSeen = sequences.map(() => 0);
for (const event of events) {
  event.place = eventsSeen[event.sequence]++;
  event.kind = causes[event.cause].kind;
  event.group = event.trackLength > headThreshold ? 'head' : 'tail';
}
const spansSeen = sequences.map(() => 0);
for (const identity of identities) {
  identity.firstSpan = spansSeen[identity.sequence];
  spansSeen[identity.sequence] += identity.spanCount;
}

const KIND_TITLES = { switch: 'ID switches', miss: 'Misses', false: 'False boxes' };

const byId = (id) => document.getElementById(id);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const whole = (number) => number.toLocaleString('en-US');
const plural = (count, one, many = `${one}s`) => `${whole(count)} ${count === 1 ? one : many}`;

function signed(number, digits) {
  const text = Math.abs(number).toLocaleString('en-US', {
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
  });
  return (number < 0 ? '−' : '+') + text;
}

/** Points of IDF1 that a number of wrong boxes costs a result. */
function idf1Points(errors, result) {
  const { boxes, predictions } = results[result].scores.combined;
  return (100 * errors) / (boxes + predictions);
}

/** Points of MOTA that a number of errors costs. */
const motaPoints = (errors) => (100 * errors) / latest.scores.combined.boxes;

/** The colour of a predicted id. Steps of the golden ratio keep neighbouring ids far apart. */
const idColour = (id) => `hsl(${(((id % 1e6) * 0.618034) % 1) * 360} 78% ${56 + 7 * (id % 3)}%)`;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('on')) element[name] = value;
    else if (value !== undefined) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

/** Nested children as a flat list, without those that a condition has left out. */
const present = (children) => children.flat(Infinity).filter((child) => child !== false && child != null);
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS(byId('length-chart').namespaceURI, tag), attributes, children);
const show = (id, ...children) => byId(id).replaceChildren(...present(children));

const link = (text, onclick) => html('button', { type: 'button', class: 'link', onclick }, text);
const nameCell = (name) => html('td', { class: 'left', title: name }, name);
const idTag = (id) => html('span', { class: 'id', style: `background: ${idColour(id)}` }, id);

/** A drop-down list of [value, text] options. */
function select(name, title, options) {
  return html(
    'select',
    { name, 'aria-label': title },
    options.map(([value, text]) => html('option', { value }, text)),
  );
}

/** What to call a true identity, with its class if there are several. */
const identityName = (label, id) => `${classes.length > 1 ? classes[label] : 'identity'} ${id}`;
