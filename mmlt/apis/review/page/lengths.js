// Accuracy against track length, above the number of tracks of each length.

const CHART = { left: 40, right: 590, top: 26, bottom: 262, barsTop: 284, barsBottom: 330 };
const MAX_DOTS = 2500;
const MIN_TRACKS = 8;

/** One result's identities, added up in bins from one power of two to the next. */
function lengthBins(result) {
  const bins = new Map();
  for (const identity of identities) {
    if (identity.result !== result) continue;
    const power = Math.floor(Math.log2(identity.length));
    bins.set(power, joinBins(bins.get(power), { ...identity, power, tracks: 1 }));
  }
  return [...bins.values()].sort((a, b) => a.power - b.power);
}

function joinBins(first, second) {
  const total = (key) => (first?.[key] ?? 0) + second[key];
  return {
    power: second.power,
    tracks: total('tracks'),
    length: total('length'),
    found: total('found'),
    kept: total('kept'),
  };
}

/** Join each bin of few tracks to the next, so that the curves do not jump with single identities. */
function wellFilled(bins) {
  const enough = Math.min(MIN_TRACKS, sum(bins.map((bin) => bin.tracks)) / 4);
  const joined = [];
  for (const bin of bins) joined.push(joined.at(-1)?.tracks < enough ? joinBins(joined.pop(), bin) : bin);
  return joined;
}

function showLengths() {
  const { left, right, top, bottom, barsTop, barsBottom } = CHART;
  const bins = results.map((_, result) => lengthBins(result));
  const lowest = bins[0][0].power;
  const highest = bins[0].at(-1).power + 1;
  const x = (length) => left + ((right - left) * (Math.log2(length) - lowest)) / (highest - lowest);
  const y = (share) => bottom - (bottom - top) * share;
  const divide = Math.min(Math.max(x(headThreshold + 1), left), right);
  const mostTracks = Math.max(...bins[0].map((bin) => bin.tracks));

  const groups = [
    svg('rect', { class: 'tail-area', x: left, y: 0, width: divide - left, height: barsBottom }),
    divide > left + 100 &&
      svg(
        'text',
        { class: 'end', x: divide - 6, y: 13 },
        `tail: ${plural(latest.scores.tail.tracks, 'track')}`,
      ),
    divide < right - 100 &&
      svg(
        'text',
        { class: 'start', x: divide + 6, y: 13 },
        `head: ${plural(latest.scores.head.tracks, 'track')}`,
      ),
  ];
  const grid = [0, 0.25, 0.5, 0.75, 1].map((share) => [
    svg('line', { class: 'grid', x1: left, x2: right, y1: y(share), y2: y(share) }),
    svg('text', { class: 'end', x: left - 5, y: y(share) + 4 }, `${100 * share}%`),
  ]);
  const ticks = Array.from({ length: highest - lowest }, (_, step) => 2 ** (lowest + step)).map((length) =>
    svg('text', { x: x(length), y: barsBottom + 15 }, length),
  );
  const bars = bins[0].map(({ power, tracks }) => {
    const height = Math.max(((barsBottom - barsTop) * tracks) / mostTracks, 1);
    const [start, stop] = [x(2 ** power), x(2 ** (power + 1))];
    return [
      svg('rect', { class: 'tracks', x: start + 1, y: barsBottom - height, width: stop - start - 2, height }),
      svg('text', { x: (start + stop) / 2, y: barsBottom - height - 3 }, whole(tracks)),
    ];
  });

  const own = identities.filter((identity) => identity.result === results.length - 1);
  const every = Math.ceil(own.length / MAX_DOTS);
  const dots = own
    .filter((_, index) => index % every === 0)
    .map((identity) => {
      const { sequence, label, id, length, found, kept } = identity;
      const words = `${sequences[sequence].name}, ${identityName(label, id)}: ${found} of ${length} boxes found, ${kept} under one id`;
      const onclick = () => listErrors({ sequence, label, trueId: id });
      return svg(
        'circle',
        { class: 'dot', cx: x(length), cy: y(kept / length), r: 3.5, onclick },
        svg('title', {}, words),
      );
    });

  const curves = bins.map((ownBins, result) =>
    ['found', 'kept'].map((key) => {
      const points = wellFilled(ownBins).map(
        (bin) => `${x(bin.length / bin.tracks)},${y(bin[key] / bin.length)}`,
      );
      const style = comparing && result === 0 ? 'earlier' : '';
      return svg('polyline', { class: `curve ${key} ${style}`, points: [points[0], ...points].join(' ') });
    }),
  );

  show(
    'length-chart',
    groups,
    grid,
    ticks,
    bars,
    dots,
    curves,
    svg('text', { class: 'end', x: left - 5, y: barsBottom - 3 }, 'tracks'),
    svg('text', { x: (left + right) / 2, y: barsBottom + 34 }, 'Boxes in the true track'),
  );

  const sample = (style, text) =>
    html('span', {}, svg('svg', {}, svg('polyline', { class: `curve ${style}`, points: '2,5 22,5' })), text);
  show(
    'length-legend',
    sample('found', 'found (recall)'),
    sample('kept', 'kept under one id (IDR)'),
    comparing && sample('kept earlier', results[0].name),
  );
}
