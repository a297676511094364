// Each true identity over time, coloured by the predicted id that matches it.
// Only the rows in view are drawn, so a crowd costs no more than a quiet scene.

const LABEL_WIDTH = classes.length > 1 ? 110 : 46;
const LANE_HEIGHT = comparing ? 11 : 14;
const ROW_HEIGHT = results.length * (LANE_HEIGHT + 1) + (comparing ? 7 : 3);
const VIEW_HEIGHT = 400;
const MIN_TICK_DISTANCE = 4; // Closer ticks would hide the colours.

/** For each sequence, its identities by class and id. Each has a lane for each result. */
const laneIndex = sequences.map(() => new Map());
for (const identity of identities) {
  const key = `${identity.label} ${identity.id}`;
  const own = laneIndex[identity.sequence];
  own.set(key, [...(own.get(key) ?? []), identity]);
}
const lanesOf = (sequence, label, id) => laneIndex[sequence].get(`${label} ${id}`) ?? [];

const timeline = { sequence: null, rows: [], scale: null };

const firstFrame = (lane) => part(`sequence-${lane.sequence}`).spans[3 * lane.firstSpan];
const ROW_ORDERS = {
  'Most errors first': (lanes) => lanes.at(-1).kept - lanes[0].length,
  'By first frame': (lanes) => firstFrame(lanes[0]),
  'Shortest first': (lanes) => lanes[0].length,
  'By id': (lanes) => lanes[0].id,
  ...(comparing && {
    'Most improved first': ([first, second]) => first.kept - second.kept,
    'Most harmed first': ([first, second]) => second.kept - first.kept,
  }),
};

/** The stretches of a lane in which one id, or none, matches the identity. */
function spansOf(lane) {
  const { spans } = part(`sequence-${lane.sequence}`);
  return Array.from({ length: lane.spanCount }, (_, index) => {
    const start = 3 * (lane.firstSpan + index);
    return { first: spans[start], last: spans[start + 1], id: spans[start + 2] };
  });
}

/** Maps the frames from `first` to `last` to the pixels from `left` to `right`, and back. */
function frameScale(first, last, left, right) {
  const pixels = (right - left) / (last + 1 - first);
  return {
    first,
    last,
    x: (frame) => left + (frame - first) * pixels,
    frameAt: (x) => Math.floor(first + (x - left) / pixels),
  };
}

const themeColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** Size and clear a canvas, sharp on dense screens. */
function prepareCanvas(canvas, width, height) {
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const context = canvas.getContext('2d');
  context.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(context, {
    font: `10.5px ${getComputedStyle(document.body).fontFamily}`,
    textBaseline: 'middle',
  });
  return { context, width };
}

function drawLane(context, lane, scale, top, height) {
  const [unmatched, ink] = [themeColour('unmatched'), themeColour('text')];
  const switches = [];
  let [lastId, lastNamed] = [NONE, NONE];
  for (const { first, last, id } of spansOf(lane)) {
    const left = scale.x(first);
    const width = Math.max(scale.x(last + 1) - left, 0.5);
    if (id === NONE) {
      context.fillStyle = unmatched;
      context.fillRect(left, top + 0.3 * height, width, 0.4 * height);
      continue;
    }
    context.fillStyle = idColour(id);
    context.fillRect(left, top, width, height);
    if (id !== lastNamed && width > 7 * String(id).length + 6) {
      context.fillStyle = '#111';
      context.fillText(id, left + 4, top + height / 2 + 0.5);
      lastNamed = id;
    }
    const isCrowded = left - switches.at(-1) < MIN_TICK_DISTANCE;
    if (lastId !== NONE && id !== lastId && !isCrowded) switches.push(left);
    lastId = id;
  }
  context.fillStyle = ink;
  for (const left of switches) context.fillRect(left - 0.75, top - 1, 1.5, height + 2);
}

/** Outline the frames of an event. */
function drawPointer(context, event, scale, top, height) {
  const left = scale.x(event.frame);
  Object.assign(context, { strokeStyle: themeColour(event.kind), lineWidth: 2 });
  context.strokeRect(left - 3, top - 2, scale.x(event.lastFrame + 1) - left + 6, height + 4);
}

function drawAxis(width) {
  const { context } = prepareCanvas(byId('timeline-axis'), width, 18);
  const { first, last, x } = timeline.scale;
  const magnitude = 10 ** Math.max(Math.floor(Math.log10((last - first + 1) / 8)), 0);
  const step = [1, 2, 5, 10].map((factor) => factor * magnitude).find((size) => 8 * size > last - first);
  context.fillStyle = themeColour('faint');
  context.fillText('frame', 0, 8);
  for (let frame = step * Math.ceil(first / step); frame <= last; frame += step) {
    context.fillRect(x(frame), 3, 1, 15);
    if (x(frame) < width - 36) context.fillText(frame, x(frame) + 4, 8);
  }
}

function drawTimeline() {
  const view = byId('timeline-view');
  const height = Math.min(timeline.rows.length * ROW_HEIGHT, VIEW_HEIGHT);
  const { context, width } = prepareCanvas(byId('timeline-canvas'), view.clientWidth, height);
  const { first, last } = sequences[timeline.sequence];
  timeline.scale = frameScale(first, last, LABEL_WIDTH, width - 6);
  drawAxis(width);

  const event = list.chosen;
  const chosen = event?.sequence === timeline.sequence && lanesOf(event.sequence, event.label, event.trueId);
  const firstRow = Math.floor(view.scrollTop / ROW_HEIGHT);
  timeline.rows.slice(firstRow, firstRow + Math.ceil(height / ROW_HEIGHT) + 1).forEach((lanes, index) => {
    const top = (firstRow + index) * ROW_HEIGHT - view.scrollTop;
    const laneTop = (result) => top + (comparing ? 4 : 2) + result * (LANE_HEIGHT + 1);
    if (lanes === chosen) {
      context.fillStyle = themeColour('chosen');
      context.fillRect(0, top, width, ROW_HEIGHT);
    }
    const { label, id } = lanes[0];
    context.fillStyle = themeColour('faint');
    context.fillText(
      classes.length > 1 ? identityName(label, id) : id,
      4,
      top + ROW_HEIGHT / 2,
      LABEL_WIDTH - 8,
    );
    for (const lane of lanes) drawLane(context, lane, timeline.scale, laneTop(lane.result), LANE_HEIGHT);
    if (lanes === chosen) drawPointer(context, event, timeline.scale, laneTop(event.result), LANE_HEIGHT);
  });
}

function arrangeTimeline() {
  const { sequence, order } = byId('timeline-controls').elements;
  const key = ROW_ORDERS[order.value];
  timeline.sequence = Number(sequence.value);
  timeline.rows = [...laneIndex[timeline.sequence].values()].sort((a, b) => key(a) - key(b));
  byId('timeline-rows').style.height = `${timeline.rows.length * ROW_HEIGHT}px`;
  byId('timeline-view').scrollTop = 0;
  drawTimeline();
}

/** Turn the timeline to an event's sequence, and scroll to its identity if that is out of view. */
function showInTimeline(event) {
  if (event.sequence !== timeline.sequence) {
    byId('timeline-controls').elements.sequence.value = event.sequence;
    arrangeTimeline();
  }
  const view = byId('timeline-view');
  const top = ROW_HEIGHT * timeline.rows.indexOf(lanesOf(event.sequence, event.label, event.trueId));
  if (top >= 0 && (top < view.scrollTop || top + ROW_HEIGHT > view.scrollTop + VIEW_HEIGHT))
    view.scrollTop = top - VIEW_HEIGHT / 3;
  drawTimeline();
}

/** Choose the switch or miss of a lane that is nearest to a click at `x`. */
function chooseNearest({ sequence, label, id, result }, scale, x) {
  const pixelsTo = (event) => Math.max(scale.x(event.frame) - x, x - scale.x(event.lastFrame + 1), 0);
  // A switch is a thin tick that often ends a miss, so it gets some leeway.
  const distance = (event) => pixelsTo(event) - (event.kind === 'switch' ? MIN_TICK_DISTANCE : 0);
  const own = events.filter(
    (e) =>
      e.trueId === id &&
      e.sequence === sequence &&
      e.label === label &&
      e.result === result &&
      e.kind !== 'false',
  );
  if (own.length) choose(own.reduce((best, event) => (distance(event) < distance(best) ? event : best)));
}

function laneUnder({ offsetY }) {
  const place = (offsetY + byId('timeline-view').scrollTop) / ROW_HEIGHT;
  return timeline.rows[Math.floor(place)]?.[Math.floor((place % 1) * results.length)];
}

function describeUnder(mouse) {
  const lane = laneUnder(mouse);
  const frame = timeline.scale.frameAt(mouse.offsetX);
  const span = lane && spansOf(lane).find(({ first, last }) => first <= frame && frame <= last);
  if (!span) return '';
  const fate = span.id === NONE ? 'missed' : `id ${span.id}`;
  return `${identityName(lane.label, lane.id)}, frames ${span.first} to ${span.last}: ${fate}`;
}

function showTimeline() {
  show(
    'timeline-controls',
    select(
      'sequence',
      'Sequence',
      sequences.map(({ name }, index) => [index, name]),
    ),
    select(
      'order',
      'Order',
      Object.keys(ROW_ORDERS).map((title) => [title, title]),
    ),
  );
  show(
    'timeline-note',
    'A row is a true identity, coloured by the predicted id. Thin grey is missed, and a tick is a switch. Click to see the nearest error.',
    comparing && ` The upper lane is ${results[0].name}, and the lower ${latest.name}.`,
  );
  const canvas = byId('timeline-canvas');
  byId('timeline-controls').oninput = arrangeTimeline;
  byId('timeline-view').onscroll = drawTimeline;
  canvas.onmousemove = (mouse) => {
    canvas.title = describeUnder(mouse);
  };
  canvas.onclick = (mouse) => {
    const lane = laneUnder(mouse);
    if (lane) chooseNearest(lane, timeline.scale, mouse.offsetX);
  };
  arrangeTimeline();
}
