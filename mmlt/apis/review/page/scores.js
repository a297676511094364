// The headline scores, and the table behind them.

const CARDS = {
  HOTA: 'HOTA',
  IDF1: 'IDF1',
  MOTA: 'MOTA',
  DetA: 'DetA',
  AssA: 'AssA',
  IDSW: 'ID switches',
  FN: 'Misses',
  FP: 'False boxes',
};
const TABLE_METRICS = comparing
  ? ['HOTA', 'IDF1', 'MOTA', 'IDSW']
  : ['HOTA', 'IDF1', 'MOTA', 'recall', 'FP', 'FN', 'IDSW'];
const ERROR_COUNTS = new Set(['FP', 'FN', 'IDSW']);

function scoreText(row, metric) {
  if (ERROR_COUNTS.has(metric)) return whole(row[metric]);
  return row.boxes ? row[metric].toFixed(2) : '–';
}

/** How the second result's score differs from the first's, coloured by whether that is better. */
function scoreChange(pickRow, metric) {
  if (!comparing) return null;
  const [first, second] = results.map((result) => pickRow(result.scores)[metric]);
  const isCount = ERROR_COUNTS.has(metric);
  const gain = isCount ? first - second : second - first;
  const verdict = Math.abs(gain) < 0.005 ? 'note' : gain > 0 ? 'better' : 'worse';
  return html('small', { class: verdict }, signed(second - first, isCount ? 0 : 2));
}

function scoreCard([metric, title]) {
  const { combined, head, tail } = latest.scores;
  const short = (row) => (row.boxes ? row[metric].toFixed(1) : '–');
  let context = `head ${short(head)}, tail ${short(tail)}`;
  if (ERROR_COUNTS.has(metric)) {
    context =
      metric === 'IDSW'
        ? `in ${plural(combined.tracks, 'identity', 'identities')}`
        : `of ${plural(metric === 'FN' ? combined.boxes : combined.predictions, 'box', 'boxes')}`;
  }
  return html(
    'div',
    { class: 'panel card' },
    html('div', { class: 'note' }, title),
    html('b', {}, scoreText(combined, metric)),
    comparing
      ? html(
          'div',
          {},
          scoreChange((scores) => scores.combined, metric),
          html('span', { class: 'note' }, ` from ${scoreText(results[0].scores.combined, metric)}`),
        )
      : html('div', { class: 'note' }, context),
  );
}

function scoreRow(name, pickRow, filter, index) {
  const row = pickRow(latest.scores);
  return html(
    'tr',
    { class: `clickable ${index ? '' : 'divides'}`, onclick: () => listErrors(filter) },
    nameCell(name),
    TABLE_METRICS.map((metric) => html('td', {}, scoreText(row, metric), scoreChange(pickRow, metric))),
  );
}

function showScores() {
  show('scores', Object.entries(CARDS).map(scoreCard));
  show(
    'score-table',
    html(
      'tr',
      {},
      html('th'),
      TABLE_METRICS.map((metric) => html('th', {}, metric)),
    ),
    sequences.map(({ name }, sequence) =>
      scoreRow(name, (scores) => scores.sequences[name], { sequence }, sequence),
    ),
    classes.length > 1 &&
      classes.map((name, label) => scoreRow(name, (scores) => scores.classes[name], { label }, label)),
    ['head', 'tail'].map((group, index) => scoreRow(group, (scores) => scores[group], { group }, index)),
  );
  show('protocol', summary.protocol);
}
