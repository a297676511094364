// The list of errors, with its filters and its order.

const ROWS_AT_ONCE = 100;

const list = { events: [], drawn: 0, chosen: null, column: null, descending: true, causes: null };

function predictedIds(event) {
  if (event.kind === 'switch') return [idTag(event.previousId), ' → ', idTag(event.predictedId)];
  const id = event.kind === 'miss' ? event.previousId : event.predictedId;
  return id !== NONE && idTag(id);
}

/** Each column has a `key` to sort by, and a `cell` if it shows something else. */
const COLUMNS = [
  comparing && {
    title: 'Change',
    left: true,
    key: (e) => e.change,
    cell: (e) => html('span', { class: ['better', 'worse', ''][e.change] }, summary.changes[e.change]),
  },
  sequences.length > 1 && {
    title: 'Sequence',
    left: true,
    key: (e) => e.sequence,
    cell: (e) => sequences[e.sequence].name,
  },
  classes.length > 1 && { title: 'Class', left: true, key: (e) => e.label, cell: (e) => classes[e.label] },
  { title: 'Frame', key: (e) => e.frame },
  {
    title: 'Kind',
    left: true,
    key: (e) => e.cause,
    cell: (e) => html('span', { class: `kind ${e.kind}` }, e.kind),
  },
  { title: 'Cause', left: true, key: (e) => causes[e.cause].name },
  { title: 'True', key: (e) => e.trueId, cell: (e) => e.trueId !== NONE && e.trueId },
  {
    title: 'Predicted',
    left: true,
    key: (e) => (e.kind === 'miss' ? e.previousId : e.predictedId),
    cell: predictedIds,
  },
  { title: 'Length', largestFirst: true, key: (e) => e.length },
  !comparing && { title: 'Track', left: true, key: (e) => e.trackLength, cell: (e) => e.group },
  {
    title: 'IDF1 cost',
    largestFirst: true,
    key: (e) => idf1Points(e.cost, e.result),
    cell: (e) => idf1Points(e.cost, e.result).toFixed(3),
  },
].filter(Boolean);

function buildFilters() {
  const numbered = (names) => names.map((name, index) => [index, name]);
  const choice = (name, all, options) => {
    const element = select(name, all, [['', all], ...options]);
    element.hidden = options.length < 2;
    return element;
  };
  const occurring = [...causes.keys()].filter((code) => results.some(({ costs }) => costs[code][0]));
  const idBox = (name, title) =>
    html('input', { name, placeholder: title, 'aria-label': title, inputmode: 'numeric' });
  show(
    'filters',
    choice('result', 'Both results', numbered(results.map(({ name }) => name))),
    choice('change', 'Any change', comparing ? numbered(summary.changes) : []),
    choice('sequence', 'All sequences', numbered(sequences.map(({ name }) => name))),
    choice('label', 'All classes', numbered(classes)),
    choice('kind', 'All kinds', Object.entries(KIND_TITLES)),
    choice(
      'cause',
      'All causes',
      occurring.map((code) => [code, `${causes[code].kind}: ${causes[code].name}`]),
    ),
    choice('group', 'Head and tail', [
      ['head', 'head'],
      ['tail', 'tail'],
    ]),
    idBox('trueId', 'True id'),
    idBox('predictedId', 'Predicted id'),
    html('button', { type: 'button', onclick: () => setFilters({ result: '' }) }, 'Clear'),
  );
  byId('filters').oninput = () => {
    list.causes = null;
    refreshList();
  };
  byId('filters').onsubmit = (submit) => submit.preventDefault();
}

const filterFields = () => [...byId('filters').elements].filter((field) => field.name);

/** Replace all filters. `causes` is a list of several; the result is the last one unless it is given. */
function setFilters({ causes: several = null, ...values }) {
  const defaults = { result: comparing ? 1 : '' };
  for (const field of filterFields()) field.value = values[field.name] ?? defaults[field.name] ?? '';
  list.causes = several;
  refreshList();
}

/** Set the filters from elsewhere on the page, and scroll to the list. */
function listErrors(filters) {
  setFilters(filters);
  byId('errors').scrollIntoView();
}

function filteredEvents() {
  let kept = list.causes ? events.filter((event) => list.causes.includes(event.cause)) : [...events];
  for (const field of filterFields()) {
    const wanted = field.value.trim();
    field.classList.toggle('active', wanted !== '' || (field.name === 'cause' && list.causes !== null));
    if (wanted === '') continue;
    const keys = field.name === 'predictedId' ? ['predictedId', 'previousId'] : [field.name];
    kept = kept.filter((event) => keys.some((key) => String(event[key]) === wanted));
  }
  // An error that both results have is listed once, as the second's.
  const isUndecided = comparing && byId('filters').elements.result.value === '';
  return isUndecided ? kept.filter((event) => event.result === 1 || event.change === 0) : kept;
}

function sortBy(column) {
  list.descending = list.column === column ? !list.descending : Boolean(column.largestFirst);
  list.column = column;
  refreshList();
}

function refreshList() {
  const { key } = list.column;
  const direction = list.descending ? -1 : 1;
  const order = (a, b) => (a < b ? -direction : a > b ? direction : 0);
  list.events = filteredEvents().sort(
    (a, b) => order(key(a), key(b)) || a.sequence - b.sequence || a.frame - b.frame,
  );
  list.drawn = 0;

  const heading = (column) =>
    html(
      'th',
      {
        class: column.left && 'left',
        'aria-sort': column === list.column ? (list.descending ? 'descending' : 'ascending') : undefined,
      },
      link(column.title, () => sortBy(column)),
    );
  show('event-table', html('thead', {}, html('tr', {}, COLUMNS.map(heading))), html('tbody'));
  show('event-count', whole(list.events.length));
  byId('event-list').scrollTop = 0;
  drawMoreRows();
  choose(list.events[0] ?? null);
}

function drawMoreRows() {
  const more = list.events.slice(list.drawn, list.drawn + ROWS_AT_ONCE);
  list.drawn += more.length;
  byId('event-table').tBodies[0].append(
    ...more.map((event) =>
      html(
        'tr',
        { class: event === list.chosen ? 'clickable chosen' : 'clickable', onclick: () => choose(event) },
        COLUMNS.map(({ left, key, cell = key }) => html('td', { class: left && 'left' }, cell(event))),
      ),
    ),
  );
}

/** Show an event in the list, the detail panel and the timeline. */
function choose(event) {
  list.chosen = event;
  const { rows } = byId('event-table').tBodies[0];
  byId('event-table').querySelector('.chosen')?.classList.remove('chosen');
  rows[list.events.indexOf(event)]?.classList.add('chosen');
  showDetail(event);
  if (event) showInTimeline(event);
}

function stepThroughList(step) {
  const index = Math.max(list.events.indexOf(list.chosen) + step, 0);
  if (index >= list.events.length) return;
  while (index >= list.drawn) drawMoreRows();
  choose(list.events[index]);
  byId('event-table').tBodies[0].rows[index].scrollIntoView({ block: 'nearest' });
}

function showEvents() {
  buildFilters();
  list.column = COLUMNS.at(-1);
  const view = byId('event-list');
  view.onscroll = () => {
    if (view.scrollTop + 2 * view.clientHeight > view.scrollHeight) drawMoreRows();
  };
  view.onkeydown = (press) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[press.key];
    if (!step) return;
    press.preventDefault();
    stepThroughList(step);
  };
  const total = sum(costsOf([...causes.keys()]).map(({ count }) => count));
  show(
    'event-note',
    'Click an error, then step through the list with ↑ and ↓.',
    total > events.length &&
      ` The page lists the costliest ${whole(events.length)} of ${whole(total)} errors, and events.csv has them all.`,
  );
  setFilters({ result: '' });
}
