// The changes most likely to help.

/** Text with what stands between backticks set as code. */
const withCode = (text) =>
  text.split('`').map((piece, index) => (index % 2 ? html('code', {}, piece) : piece));

function showAdvice() {
  if (comparing) show('advice-title', `What to try next with ${latest.name}`);
  show(
    'advice-list',
    summary.advice.map(({ title, how, why, causes: aimedAt }) =>
      html(
        'li',
        {},
        html('b', {}, title),
        html('p', {}, withCode(how)),
        html(
          'p',
          { class: 'note' },
          why,
          ' ',
          link('See the errors', () => listErrors(aimedAt.length ? { causes: aimedAt } : { group: 'tail' })),
        ),
      ),
    ),
  );
  if (!summary.advice.length) byId('advice-list').replaceWith(html('p', {}, 'There is no error to mend.'));
}
