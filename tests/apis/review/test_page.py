"""The page in a real browser, opened from disk."""

import csv
import re
import shutil

import cv2
import numpy as np
import pytest

from mmlt.apis.review import document, review
from mmlt.cli import main
from tests.apis.review.test_events import GAP, ONE, plant, walk
from tests.mot_files import write_file, write_sequence

QUIET = (
    '--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update'
)
TRUTH = ONE + walk(2, 300) + walk(3, 500, last=20)
FIRST = walk(1, 100, skip=GAP) + walk(2, 300, last=50) + walk(7, 300, 51) + walk(9, 900, 1, 4)
SECOND = ONE + walk(2, 300, last=50) + walk(7, 300, 51) + walk(3, 500, last=17) + walk(8, 500, 18, 20)


@pytest.fixture(scope='module')
def browser():
    names = 'chromium', 'chromium-browser', 'google-chrome'
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip('needs Chromium or Chrome on the PATH')
    with pytest.importorskip('playwright.sync_api').sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*QUIET.split(), '--disable-sync'])


@pytest.fixture
def visit(browser):
    """Opens a page. Afterwards no script may have failed, and nothing else may have been fetched."""
    context, trouble = browser.new_context(viewport={'width': 1366, 'height': 768}, offline=True), []

    def open_page(path):
        page = context.new_page()
        page.set_default_timeout(20_000)
        page.on('pageerror', trouble.append)
        page.on('console', lambda message: trouble.append(message.text))
        page.on(
            'request', lambda r: r.url == path.as_uri() or r.url.startswith('data:') or trouble.append(r.url)
        )
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert not trouble


def column(page, title):
    titles = page.locator('#event-table th').all_text_contents()
    return page.locator(f'#event-table td:nth-child({titles.index(title) + 1})').all_text_contents()


def test_scores_costs_and_advice(tmp_path, visit):
    done = review(*plant(tmp_path, TRUTH, FIRST), tmp_path / 'out')
    page, scores = visit(done.page), done.scores['r0']['combined']
    assert page.locator('#scores b').first.text_content() == f'{scores["HOTA"]:.2f}'
    rows = page.locator('#cost-table .total').all()
    points = np.array([row.locator('td').all_text_contents()[-2:] for row in rows], float)
    assert points.sum(axis=0) == pytest.approx([100 - scores['IDF1'], 100 - scores['MOTA']], abs=0.02)
    assert page.locator('#length-chart .dot').count() == 3
    assert page.locator('main > :last-child li b').all_text_contents() == [a.title for a in done.advice]
    assert {a.title for a in done.advice} >= {'Find more of what is in plain view'}
    page.locator('#advice li', has_text='plain view').filter(has_text='detector').locator('button').click()
    assert column(page, 'Cause') == ['never detected', 'dropped']
    assert page.evaluate('document.documentElement.scrollWidth <= innerWidth')


def test_sorting_filtering_and_the_timeline_without_frames(tmp_path, visit):
    page = visit(review(*plant(tmp_path, TRUTH, FIRST), tmp_path / 'out').page)
    assert column(page, 'Cause') == ['restarted', 'never detected', 'dropped', 'background']
    page.click('#event-table th >> text=Length')
    assert column(page, 'Length') == ['20', '10', '4', '1']
    page.click('#event-table th >> text=Length')
    assert column(page, 'Length') == ['1', '4', '10', '20']
    page.select_option('#filters [name=kind]', 'miss')
    page.fill('#filters [name=trueId]', '1')
    assert column(page, 'Frame') == ['41']
    assert page.locator('#detail figcaption').all_text_contents() == [
        'Before · frame 40',
        'During · frame 46',
        'After · frame 51',
    ]
    assert page.locator('#detail rect.true').count() == 3 and not page.locator('#detail image').count()

    # The first row is identity 2, which has the most errors. Its colour changes with the id.
    canvas = page.locator('#timeline-canvas')
    picture = cv2.imdecode(np.frombuffer(canvas.screenshot(), np.uint8), cv2.IMREAD_COLOR)
    early, middle, late = (picture[9, int(share * picture.shape[1])].tolist() for share in (0.3, 0.5, 0.9))
    assert early == middle != late
    canvas.click(position={'x': 500, 'y': 9})
    assert 'identity 2 goes from 2 to 7' in page.inner_text('#detail').replace('person', 'identity')

    page.click('#filters >> text=Clear')
    page.click('#event-table tbody tr')
    page.keyboard.press('ArrowDown')
    assert page.inner_text('#detail h2') == 'False track: background'


def test_crops_come_from_the_right_frames_and_places(tmp_path, visit):
    data, results = plant(tmp_path, ONE, walk(1, 100, skip=GAP))
    (data / 'img1').mkdir()
    for frame in range(1, 101):
        image = np.zeros((720, 1280), np.uint8)
        image[200:300, 100:140] = 2 * frame
        cv2.imwrite(str(data / 'img1' / f'{frame:06}.jpg'), image)
    page = visit(review(data, results, tmp_path / 'out').page)
    page.click('#event-table tbody tr')
    for figure, frame in zip(page.locator('#detail svg').all(), (40, 46, 51), strict=True):
        shown = cv2.imdecode(np.frombuffer(figure.screenshot(), np.uint8), cv2.IMREAD_GRAYSCALE)
        height, width = shown.shape
        assert shown[height // 2, width // 2] == pytest.approx(2 * frame, abs=1)
        assert shown[height // 2, width // 8] < 5


def test_two_results(tmp_path, visit):
    data, *results = plant(tmp_path, TRUTH, FIRST, SECOND)
    page = visit(review(data, results, tmp_path / 'out').page)
    rows = [row.locator('td').all_text_contents() for row in page.locator('#change-table tr').all()[1:]]
    assert [row[1:4] for row in rows] == [['0', '1', '1'], ['30', '0', '0'], ['4', '0', '0']]
    assert sorted(column(page, 'Change')) == ['both', 'broken', 'fixed', 'fixed', 'fixed']
    page.locator('#change-table .switch button').nth(1).click()
    assert column(page, 'Frame') == ['18']


@pytest.mark.parametrize('results', [ONE, []], ids=['perfect', 'empty'])
def test_the_extremes(tmp_path, visit, results):
    page = visit(review(*plant(tmp_path, ONE, results), tmp_path / 'out').page)
    assert ('no error' in page.inner_text('#advice')) == bool(results)
    assert not re.search('NaN|undefined|Infinity', page.inner_html('main'))


def test_only_the_costliest_events_are_on_the_page(tmp_path, visit, monkeypatch):
    monkeypatch.setattr(document, 'MAX_EVENTS', 2)
    page = visit(review(*plant(tmp_path, TRUTH, FIRST), tmp_path / 'out').page)
    assert column(page, 'Cause') == ['restarted', 'never detected']
    assert '2 of 4 errors' in page.inner_text('#event-note')


def test_names_stay_text(tmp_path, visit):
    sequences, classes = ['<b>x', '=1+1', '__proto__'], ['</script><b>y', 'a_b&c $data', '歩行者']
    truth = [row for label in (1, 2, 3) for row in walk(label, 200 * label, label=label)]
    for name in sequences:
        write_sequence(tmp_path / '<i>data' / name, truth, classes)
        write_file(tmp_path / '<!--<script>' / f'{name}.txt', [row for row in truth if row[0] != 5])
    arguments = tmp_path / '<i>data', tmp_path / '<!--<script>', '--out', tmp_path / 'out'
    assert main(['review', *map(str, arguments)]) == 0
    page = visit(tmp_path / 'out' / 'index.html')
    assert set(column(page, 'Sequence')) == set(sequences) and set(column(page, 'Class')) == set(classes)
    assert page.inner_text('h1').startswith('<!--<script> on <i>data')
    assert not page.locator('h1 i, td b, #detail b').count()
    with (tmp_path / 'out' / 'events.csv').open(encoding='utf-8', newline='') as file:
        assert {row['sequence'] for row in csv.DictReader(file)} == {'<b>x', "'=1+1", '__proto__'}
