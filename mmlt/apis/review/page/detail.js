// The chosen error: what happened, three pictures of it, and the whole life of its identity.

const TRUE_SLOTS = 2;
const SLOTS = 5;

/** An event's three moments, each with its frame, its window, its boxes and, if there is one, its crop. */
function momentsOf(event) {
  const { frames, windows, boxes } = part(`sequence-${event.sequence}`);
  const crops = part(`crops-${event.sequence}`)?.[event.place];
  return [0, 1, 2].map((moment) => {
    const index = 3 * event.place + moment;
    return {
      frame: frames[index],
      window: windows.slice(4 * index, 4 * index + 4),
      boxes: Array.from({ length: SLOTS }, (_, slot) =>
        boxes.slice(5 * (SLOTS * index + slot), 5 * (SLOTS * index + slot + 1)),
      ),
      crop: crops?.[moment],
    };
  });
}

function drawMoment(event, { frame, window: view, boxes, crop }, title, shape) {
  const place = ([x, y, width, height]) => ({ x, y, width: Math.max(width, 0), height: Math.max(height, 0) });
  const [left, top, width, height] = view;
  const size = sequences[event.sequence].size;
  const fontSize = width / 12;

  const trueBoxes = boxes
    .slice(0, TRUE_SLOTS)
    .map(
      ([id, ...box], slot) => id !== NONE && svg('rect', { class: slot ? 'other' : 'true', ...place(box) }),
    );
  const predicted = [...new Map(boxes.slice(TRUE_SLOTS).map(([id, ...box]) => [id, box]))].filter(
    ([id, [x, y, w, h]]) =>
      id !== NONE && x < left + width && x + w > left && y < top + height && y + h > top,
  );
  // The first id is written above its box and the others below theirs, so that near-twins stay legible.
  const tags = predicted.map(([id, [x, y, , h]], index) =>
    svg(
      'text',
      {
        x: Math.max(x, left + fontSize / 4),
        y: Math.min(
          Math.max(index ? y + h + index * fontSize : y - fontSize / 4, top + fontSize),
          top + height - fontSize / 4,
        ),
        fill: idColour(id),
        'font-size': fontSize,
        'stroke-width': fontSize / 4,
      },
      id,
    ),
  );

  return html(
    'figure',
    {},
    svg(
      'svg',
      {
        viewBox: view.join(' '),
        style: `aspect-ratio: ${shape}`,
        role: 'img',
        'aria-label': `${title}, frame ${frame}`,
      },
      crop
        ? svg('image', { href: crop, preserveAspectRatio: 'none', ...place(view) })
        : svg('rect', { class: 'frame', ...place(size ? [0, 0, ...size] : view) }),
      predicted.map(([id, box]) => svg('rect', { stroke: idColour(id), ...place(box) })),
      trueBoxes,
      tags,
    ),
    html('figcaption', { class: 'note' }, `${title} · frame ${frame}`),
  );
}

function tellStory(event) {
  const who = identityName(event.label, event.trueId);
  const frames = event.length > 1 ? `frames ${event.frame} to ${event.lastFrame}` : `frame ${event.frame}`;
  if (event.kind === 'switch') {
    return [
      `In ${frames}, ${who} goes from `,
      idTag(event.previousId),
      ' to ',
      idTag(event.predictedId),
      event.gap > 0 && `, after ${plural(event.gap, 'frame')} without a match`,
      '.',
      event.otherId !== NONE && ` The other object is ${identityName(event.label, event.otherId)}.`,
    ];
  }
  if (event.kind === 'miss') {
    return [
      `In ${frames}, ${who} is missed: ${whole(event.length)} of its ${plural(event.trackLength, 'box', 'boxes')}.`,
    ];
  }
  return [
    `In ${frames}, `,
    idTag(event.predictedId),
    ' matches nothing.',
    event.trueId !== NONE && ` It belongs with ${who}.`,
  ];
}

function showDetail(event) {
  if (!event) {
    show(
      'detail',
      html('p', { class: 'note' }, events.length ? 'No error passes these filters.' : 'There are no errors.'),
    );
    return;
  }
  const { name, meaning } = causes[event.cause];
  const moments = momentsOf(event);
  const titles = ['Before', event.kind === 'switch' ? 'Switch' : 'During', 'After'];
  const shape = moments[1].window[2] / moments[1].window[3];
  const lanes = lanesOf(event.sequence, event.label, event.trueId);
  const strip = html('canvas');
  const whyNoCrops = part(`crops-${event.sequence}`)
    ? 'Only the costliest errors have crops; --crops N sets how many.'
    : 'No frames were read for this sequence.';

  show(
    'detail',
    html(
      'h2',
      {},
      html(
        'span',
        { class: `kind ${event.kind}` },
        { switch: 'ID switch', miss: 'Miss', false: 'False track' }[event.kind],
      ),
      `: ${name}`,
    ),
    html(
      'p',
      { class: 'note' },
      [
        comparing && results[event.result].name,
        sequences[event.sequence].name,
        classes.length > 1 && classes[event.label],
        `${event.group} track`,
        `costs ${idf1Points(event.cost, event.result).toFixed(3)} points of IDF1`,
      ]
        .filter(Boolean)
        .join(' · '),
    ),
    html('p', {}, tellStory(event), ' ', meaning),
    html(
      'div',
      { class: 'moments' },
      moments.map((moment, index) => drawMoment(event, moment, titles[index], shape)),
    ),
    html(
      'p',
      { class: 'note' },
      'White dashes are the true box',
      event.otherId !== NONE && ', white dots the other object',
      ', and colours are predicted ids. ',
      !moments[1].crop && whyNoCrops,
    ),
    lanes.length > 0 && [
      html('h3', {}, `The whole of ${identityName(event.label, event.trueId)}`),
      strip,
      html(
        'p',
        { class: 'note' },
        lanes
          .map(
            ({ result, found, kept, length, switches }) =>
              `${comparing ? `${results[result].name}: ` : ''}${whole(found)} of ${plural(length, 'box', 'boxes')} found, ` +
              `${whole(kept)} under one id, ${plural(switches, 'switch', 'switches')}.`,
          )
          .join('\n'),
      ),
      link('List its errors', () =>
        listErrors({ sequence: event.sequence, label: event.label, trueId: event.trueId, result: '' }),
      ),
    ],
  );
  if (lanes.length) drawLife(strip, lanes, event);
}

/** Draw one identity from its first frame to its last, with a pointer to the event. */
function drawLife(canvas, lanes, event) {
  const spans = spansOf(lanes[0]);
  const { context, width } = prepareCanvas(
    canvas,
    canvas.parentElement.clientWidth - 32,
    22 * lanes.length + 8,
  );
  const scale = frameScale(
    Math.min(spans[0].first, event.frame),
    Math.max(spans.at(-1).last, event.lastFrame),
    0,
    width,
  );
  lanes.forEach((lane, index) => drawLane(context, lane, scale, 4 + 22 * index, 20));
  drawPointer(context, event, scale, 4 + 22 * event.result, 20);
  canvas.onclick = ({ offsetX, offsetY }) =>
    chooseNearest(lanes[offsetY < 25 ? 0 : lanes.length - 1], scale, offsetX);
}
