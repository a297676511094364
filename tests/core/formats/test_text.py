import numpy as np
import pytest

from mmlt.core import limits
from mmlt.core.errors import MmltError
from mmlt.core.formats import find_sequences, read_results
from mmlt.core.formats import text as mot_text
from tests.mot_files import WALKERS, as_text, write_file, write_sequence

CLEAN = as_text(WALKERS)
VARIATIONS = {
    'CRLF': CLEAN.replace('\n', '\r\n'),
    'CR CR LF': CLEAN.replace('\n', '\r\r\n'),
    'CR': CLEAN.replace('\n', '\r').replace(',', ';'),
    'BOM': '\ufeff' + CLEAN,
    'blank lines': '\n' + CLEAN + ' \n,,,\n\n',
    'no last newline': CLEAN.strip(),
    'comma and space': CLEAN.replace(',', ', '),
    'spaces': CLEAN.replace(',', '  '),
    'tabs': CLEAN.replace(',', '\t'),
    'semicolons': CLEAN.replace(',', ';'),
    'decimal commas': CLEAN.replace(',', ';').replace('.', ','),
    'decimal commas between tabs': CLEAN.replace(',', '\t').replace('.', ','),
    'commas and tabs': CLEAN.replace(',', ',\t'),
    'trailing comma': CLEAN.replace('\n', ',\n'),
    'quotes': as_text([[f'"{value}"' for value in row] for row in WALKERS]),
    'floats': as_text([[float(value) for value in row] for row in WALKERS]),
    'later floats': as_text([WALKERS[0], *([float(value) for value in row] for row in WALKERS[1:])]),
    'exponents': as_text([[f'{value:.18e}' for value in row] for row in WALKERS]),
    'header': 'frame,id,x,y,w,h,flag,class,visibility\n' + CLEAN,
    'flag 0.9': CLEAN.replace(',60,1,', ',60,0.9,'),
}


def read(folder, rows, **info):
    return find_sequences(write_sequence(folder, rows, **info))[0].annotations


@pytest.mark.parametrize('variation', VARIATIONS)
@pytest.mark.parametrize('small_file', [mot_text._SMALL_FILE, 0], ids=['small', 'as if large'])
def test_variations_give_the_clean_result(tmp_path, monkeypatch, variation, small_file):
    clean = read(tmp_path / 'clean', CLEAN)
    monkeypatch.setattr(mot_text, '_SMALL_FILE', small_file)
    np.testing.assert_equal(vars(read(tmp_path / 'varied', VARIATIONS[variation])), vars(clean))


def test_rows_are_sorted_by_frame_and_coordinates_pass_unchanged(tmp_path):
    table = read(tmp_path, WALKERS)
    assert (table.frames.tolist(), table.ids.tolist()) == ([0, 0, 1, 1, 2, 2], [1, 2] * 3)
    assert table.boxes[0].tolist() == [101, 20.5, 131, 80.5]
    assert set(table.visibility) == {0.75}


def test_header_is_announced(tmp_path, caplog):
    with caplog.at_level('INFO', 'mmlt'):
        read(tmp_path, VARIATIONS['header'])
    assert 'line 1: skipped as a header' in caplog.text


@pytest.mark.parametrize('name', ['clip', 'MOT17-02-SDP'])
@pytest.mark.parametrize('row', ['1,1,0,0,5,5', '1,1,0,0,5,5,1,-1,-1,-1', '1,1,0,0,5,5,1,-1,-1'])
def test_single_row_without_class_or_visibility(tmp_path, name, row):
    table = read(tmp_path / name, row)
    assert table.labels.tolist() == [0] and np.isnan(table.visibility).all()


@pytest.mark.parametrize(
    ('row', 'message'),
    [
        ('0,9,0,0,5,5,1,1,1', 'frame 0 .* --frame-offset 1'),
        ('1.7,9,0,0,5,5,1,1,1', 'frame 1.7 is not a whole number'),
        ('-3,9,0,0,5,5,1,1,1', 'frame -3 is negative'),
        ('5,9,0,0,5,5,1,1,1', 'frame 5 is outside .* 1 to 3.* seqLength'),
        ('2000000000,9,0,0,5,5,1,1,1', 'frame 2000000000 is past the limit'),
        ('1,2.5,0,0,5,5,1,1,1', 'id 2.5 is not a whole number'),
        ('1,99999999999999999999,0,0,5,5,1,1,1', 'id 1e.20 is past the limit'),
        ('2,1,0,0,5,5,1,1,1', 'id 1 is in this frame twice'),
        ('1,9,nan,0,5,5,1,1,1', 'left edge is nan'),
        ('1,9,0,0,5,inf,1,1,1', 'height is inf'),
        ('1,9,0,0,-5,5,1,1,1', 'width is -5'),
        ('1,9,0,0,5,5,0,14,1', 'class 14 .* labels.txt'),
        ('1,9,0,0,5,5,1,1.5,1', '--dialect mot15'),
        ('1,9,0,0,5,5,1,car,1', "'car' is not a number"),
        ('1,9,,0,5,5,1,1,1', "'' is not a number"),
        ('1,9,0,0', '4 values after rows of 9'),
    ],
)
@pytest.mark.parametrize('newline', ['\n', '\r\r\n'])
def test_faults_name_file_and_line(tmp_path, row, message, newline):
    with pytest.raises(MmltError, match=rf'gt\.txt, line 8: .*{message}'):
        read(tmp_path, f'{CLEAN}\n{row}\n2,8,0,0,5,5,1,1,1\n'.replace('\n', newline), seqLength=3)


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        (CLEAN.replace(',60,1,', ',60,0,'), 'line 1: column 7 is 0 in every row'),
        ('1,1,0,0,5\n', 'line 1: 5 values'),
        ('1;1;1.686;0;5;5\n2;1;0,5;0;5;5\n', 'line 2: .* ambiguous'),
        ('<html>\n<body>\n', 'no rows'),
        ('x,1,0,0,5,5\n1,1,0,0,5,5\n', "line 1: 'x' is not a number"),
        ('frame,id,x1,y1,x2,y2\n1,1,0,0,5,5\n', 'line 1: the header'),
        ('id,frame,x,y,w,h\n1,1,0,0,5,5\n', 'line 1: the header'),
    ],
)
def test_files_without_usable_rows(tmp_path, text, message):
    with pytest.raises(MmltError, match=message):
        read(tmp_path, text)


def test_other_encodings_are_refused(tmp_path):
    (tmp_path / 'a.txt').write_text(CLEAN, 'utf-16')
    with pytest.raises(MmltError, match='UTF-8'):
        read_results(tmp_path / 'a.txt')


def test_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / 'a.txt').open('wb') as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(MmltError, match='size in bytes'):
        read_results(tmp_path / 'a.txt')


def test_boxes_a_frame_are_limited(tmp_path):
    rows = [[1, id_, 0, 0, 5, 5] for id_ in range(limits.MAX_BOXES_PER_FRAME + 1)]
    assert len(read_results(write_file(tmp_path / 'a.txt', rows[1:]))) == limits.MAX_BOXES_PER_FRAME
    with pytest.raises(MmltError, match='line 10001: frame 1 has more boxes'):
        read_results(write_file(tmp_path / 'a.txt', rows))
