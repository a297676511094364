import numpy as np
import pytest
from fontTools.ttLib import TTFont
from matplotlib import font_manager

from mmlt.core.structures import Tracks
from mmlt.core.video import Mark, TrackPainter, lettering
from tests.blobs import picture

RED = (0, 0, 255)


def one_track(box):
    return Tracks(np.array([box], float), np.array([7]), np.ones(1), np.zeros(1, int))


def captioned(name):
    return TrackPainter((name, 'other')).draw(picture((300, 100)), one_track([10, 40, 50, 90]))


@pytest.fixture
def system_fonts(monkeypatch):
    """The list of this computer's fonts, which is empty until a test adds to it."""
    fonts = []
    monkeypatch.setattr(font_manager, 'findSystemFonts', lambda: fonts)
    yield fonts
    for remembered in lettering.caption_patch, lettering._font_with, lettering._ask_for_fonts:
        remembered.cache_clear()


def test_a_trail_follows_the_feet_and_fades_out():
    painter, blank = TrackPainter(trail=4), picture((200, 100))
    for x in range(0, 160, 20):
        drawn = painter.draw(blank, one_track([x, 30, x + 20, 80]))
    assert drawn[80, 92:160].any(axis=1).all()
    assert drawn[30:80, 160].any(axis=1).all()
    assert not drawn[:, :85].any()
    assert not blank.any()


@pytest.mark.parametrize('size', [(200, 100), (8, 60)])
def test_boxes_and_captions_that_leave_the_frame_can_be_drawn(size):
    painter = TrackPainter(('a\n' * 10_000, 'b'))
    assert painter.draw(picture(size), one_track([-1e12, -5, 1e12, 50]))[50].any()


@pytest.mark.parametrize('dashed', [False, True])
def test_a_mark_is_drawn_over_tracks_of_one_colour(dashed):
    box = 20, 30, 140, 70
    drawn = TrackPainter(colour=(90, 90, 90)).draw(
        picture((200, 100)), one_track(box), [Mark(box, 'x', RED, dashed)]
    )
    assert {tuple(pixel) for pixel in drawn[30, 20:140]} == ({RED, (90, 90, 90)} if dashed else {RED})
    assert tuple(drawn[80, 20]) == RED  # its caption


def test_names_in_many_scripts_need_no_font_of_the_systems(system_fonts, caplog):
    names = 'ab', 'éß', 'ён', 'λω', 'אב', 'من', 'აბ', '??'
    assert len({captioned(name).tobytes() for name in names}) == len(names)
    assert not caplog.records


def test_a_character_that_no_font_has_shows_its_code_point(system_fonts, caplog):
    assert np.array_equal(captioned('車'), captioned('<U+8ECA>'))
    assert np.array_equal(captioned('人'), captioned('<U+4EBA>'))
    assert caplog.text.count('fonts-noto-cjk') == 1


def test_a_font_of_the_systems_supplies_what_is_missing(system_fonts, tmp_path, caplog):
    font = TTFont(lettering._default_font().with_name('cmss10.ttf'))
    for table in font['cmap'].tables:
        if table.format == 4:
            table.cmap[ord('車')] = table.cmap[ord('W')]
    font.save(tmp_path / 'japanese.ttf')
    (tmp_path / 'broken.ttf').write_bytes(b'no font')
    system_fonts += map(str, tmp_path.iterdir())
    assert lettering._font_with('車') == tmp_path / 'japanese.ttf'
    assert (
        captioned('').any(axis=2).sum()
        < captioned('車').any(axis=2).sum()
        < captioned('WW').any(axis=2).sum()
    )
    assert 'No font' not in caplog.text
