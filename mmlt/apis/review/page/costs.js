// What each cause costs and, with two results, what the second fixed and broke.

/** The totals of some causes in each result: events, boxes, IDF1's errors, and boxes that only it has. */
function costsOf(codes) {
  return results.map(({ costs }) => {
    const [count, boxes, wrong, alone] = [0, 1, 2, 3].map((column) =>
      sum(codes.map((code) => costs[code][column])),
    );
    return { count, boxes, wrong, alone };
  });
}

const causesOfKind = (kind) => [...causes.keys()].filter((code) => causes[code].kind === kind);

const fromTo = (points) => points.map((value) => value.toFixed(2)).join(' → ');

/** A bar for each result's points. With two results, the first is the thin grey one. */
function barCell(points, longest) {
  const bars = points.map((value, result) =>
    html('i', {
      class: comparing && result === 0 ? 'earlier' : '',
      style: `width: ${(100 * value) / longest}%`,
    }),
  );
  return html(
    'td',
    { class: 'bars' },
    html('div', {}, html('span', {}, fromTo(points)), html('div', {}, bars)),
  );
}

function showCosts() {
  byId('cost-table').classList.toggle('comparing', comparing);
  const idf1 = (costs) => costs.map(({ wrong }, result) => idf1Points(wrong, result));
  const mota = (costs) => costs.map(({ boxes }) => motaPoints(boxes));
  const both = (costs, key) => costs.map((cost) => whole(cost[key])).join(' → ');
  const ofCause = [...causes.keys()].map((code) => costsOf([code]));
  // One id that follows several identities in turn costs IDF1, though no identity changes its id.
  const everything = costsOf([...causes.keys()]);
  const reused = results.map(({ scores }, result) =>
    Math.max(100 - scores.combined.IDF1 - idf1(everything)[result], 0),
  );
  const longest = Math.max(0.01, ...reused, ...ofCause.flatMap((costs) => [...idf1(costs), ...mota(costs)]));

  function kindRows(kind) {
    const total = costsOf(causesOfKind(kind));
    const points = (values) => barCell(values, Infinity);
    const weight = (code) => idf1(ofCause[code]).at(-1) + mota(ofCause[code]).at(-1);
    const codes = causesOfKind(kind).filter((code) => ofCause[code].some(({ count }) => count));
    return [
      html(
        'tr',
        { class: `clickable divides total ${kind}`, onclick: () => listErrors({ kind }) },
        html('td', { class: 'left kind' }, KIND_TITLES[kind]),
        html('td', {}, both(total, 'count')),
        !comparing && html('td', {}, both(total, 'boxes')),
        points(idf1(total)),
        points(mota(total)),
      ),
      codes
        .sort((a, b) => weight(b) - weight(a))
        .map((cause) =>
          html(
            'tr',
            {
              class: `clickable ${kind}`,
              title: causes[cause].meaning,
              onclick: () => listErrors({ cause }),
            },
            html('td', { class: 'left' }, causes[cause].name),
            html('td', {}, both(ofCause[cause], 'count')),
            !comparing && html('td', {}, both(ofCause[cause], 'boxes')),
            barCell(idf1(ofCause[cause]), longest),
            barCell(mota(ofCause[cause]), longest),
          ),
        ),
    ];
  }

  const reusedMeaning =
    'One id follows several identities in turn, and IDF1 credits only one. This is no ID switch.';
  show(
    'cost-table',
    html(
      'tr',
      {},
      html('th', { class: 'left' }, 'Cause'),
      html('th', {}, 'Errors'),
      !comparing && html('th', {}, 'Boxes'),
      ['IDF1', 'MOTA'].map((title) => html('th', { class: 'bars' }, html('div', {}, title))),
    ),
    Object.keys(KIND_TITLES).map(kindRows),
    reused.some((points) => points > 1e-6) &&
      html(
        'tr',
        { class: 'divides', title: reusedMeaning },
        html('td', { class: 'left', colspan: comparing ? 2 : 3 }, 'id reused for a newcomer'),
        barCell(reused, longest),
        html('td'),
      ),
  );
}

function showChanges() {
  byId('changes').hidden = false;
  show('changes-title', `What ${latest.name} fixed and broke`);

  function row(kind) {
    const [first, second] = costsOf(causesOfKind(kind));
    const cell = (count, change) =>
      html(
        'td',
        {},
        link(whole(count), () => listErrors({ kind, change, result: '' })),
      );
    const net = second.alone - first.alone;
    return html(
      'tr',
      { class: kind },
      html('td', { class: 'left kind' }, KIND_TITLES[kind]),
      cell(first.alone, 0),
      cell(second.alone, 1),
      cell(first.boxes - first.alone, 2),
      html('td', { class: net < 0 ? 'better' : net > 0 ? 'worse' : '' }, signed(net, 0)),
    );
  }

  show(
    'change-table',
    html(
      'tr',
      {},
      ['', 'Fixed', 'Broken', 'In both', 'Net'].map((title) => html('th', {}, title)),
    ),
    Object.keys(KIND_TITLES).map(row),
  );
}
