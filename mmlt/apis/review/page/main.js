// Fill the page.

const subject = comparing ? `${latest.name} against ${results[0].name}` : latest.name;
document.title = `${subject} · mmlt review`;
show(
  'title',
  subject,
  html('span', { class: 'note' }, ` on ${summary.data}, ${plural(sequences.length, 'sequence')}`),
);

showScores();
showCosts();
if (comparing) showChanges();
showLengths();
showTimeline();
showEvents();
showAdvice();

// A canvas keeps its size and colours until it is drawn again.
function redraw() {
  drawTimeline();
  showDetail(list.chosen);
}
addEventListener('resize', redraw);
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', redraw);
