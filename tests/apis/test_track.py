import shutil
import zipfile

import cv2
import numpy as np
import pytest

from mmlt.apis import inference
from mmlt.cli import main
from mmlt.core.formats import ResultFiles, read_results
from mmlt.core.video import open_source
from tests.blobs import BlobNetwork, picture, walk, walker_box, write_clip, write_images


@pytest.fixture(autouse=True, params=[False, True], ids=['single', 'paired'])
def blob_network(monkeypatch, request):
    network = BlobNetwork(paired=request.param, batch_size=3)
    monkeypatch.setattr(inference, '_load_network', lambda path, device: network)


def track(source, out, *options):
    return main(['track', 'blobs.pth', str(source), '--out', str(out), *options])


def video_facts(path):
    capture = cv2.VideoCapture(str(path))
    images = list(iter(lambda: capture.retrieve()[1].shape[1::-1] if capture.grab() else None, None))
    return len(images), images[0], capture.get(cv2.CAP_PROP_FPS)


@pytest.mark.parametrize(('size', 'rotation'), [((640, 320), 0), ((161, 97), 0), ((96, 160), -90)])
def test_results_and_video_are_in_the_sources_terms(tmp_path, size, rotation):
    stored = [np.ascontiguousarray(np.rot90(image, -rotation // 90)) for image in walk(size)]
    clip = write_clip(tmp_path / 'clip.mp4', stored, fps=12, rotation=rotation)
    assert track(clip, tmp_path / 'out', '--video') == 0
    rows = read_results(tmp_path / 'out' / 'clip.txt')
    assert (rows.frames.tolist(), set(rows.ids)) == (list(range(12)), {1})
    assert rows.boxes == pytest.approx(np.array([walker_box(n) for n in range(12)]), abs=2.5)
    assert video_facts(tmp_path / 'out' / 'clip.mp4') == (12, size, 12)


def test_each_frame_is_drawn_with_its_own_tracks(tmp_path):
    images = [*walk(frames=4), picture((160, 96)), picture((160, 96))]
    assert track(write_images(tmp_path / 'shots', images), tmp_path / 'out', '--video') == 0
    drawn = [image[..., 1].max() > 100 for image in open_source(tmp_path / 'out' / 'shots.mp4')]
    assert drawn == [True] * 4 + [False] * 2


def test_only_videos_that_it_drew_are_replaced_and_never_the_source(tmp_path):
    clip = write_clip(tmp_path / 'clip.mp4', walk())
    original = clip.read_bytes()
    assert track(clip, tmp_path, '--video') == track(clip, tmp_path, '--video') == 0
    assert clip.read_bytes() == original
    assert sorted(path.name for path in tmp_path.glob('*.mp4')) == ['clip.mp4', 'clip.tracked.mp4']

    drawn = (tmp_path / 'clip.tracked.mp4').read_bytes()
    assert track(tmp_path / 'clip.tracked.mp4', tmp_path, '--video') == 0
    assert (tmp_path / 'clip.tracked.mp4').read_bytes() == drawn

    shutil.copy(clip, tmp_path / 'clip.tracked.mp4')
    assert track(clip, tmp_path, '--video') == 1
    assert (tmp_path / 'clip.tracked.mp4').read_bytes() == original


def test_ctrl_c_keeps_the_results_so_far_and_a_playable_video(tmp_path, monkeypatch, caplog):
    write = ResultFiles.write

    def interrupted(self, frame, time, tracks):
        write(self, frame, time, tracks)
        assert len(read_results(tmp_path / 'out' / 'clip.partial.txt')) == frame + 1  # on disk as it goes
        if frame == 49:
            raise KeyboardInterrupt

    monkeypatch.setattr(ResultFiles, 'write', interrupted)
    assert track(write_clip(tmp_path / 'clip.mp4', walk(frames=80)), tmp_path / 'out', '--video') == 130
    assert len(read_results(tmp_path / 'out' / 'clip.partial.txt')) == 50
    assert video_facts(tmp_path / 'out' / 'clip.mp4')[0] == 50
    assert 'stopped after' in caplog.text


def test_a_truncated_video_is_tracked_as_far_as_it_goes(tmp_path, caplog):
    clip = write_clip(tmp_path / 'clip.mp4', walk(frames=60), movflags='faststart')
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size * 6 // 10])
    assert track(clip, tmp_path / 'out', '--video') == 0
    assert (
        len(read_results(tmp_path / 'out' / 'clip.txt')) == video_facts(tmp_path / 'out' / 'clip.mp4')[0] > 25
    )
    assert 'cut short' in caplog.text


def test_a_test_split_gets_full_frame_numbers_and_a_submission(tmp_path):
    for name in 'MOT17-01-SDP', 'MOT17-01-DPM', 'MOT17-03-SDP':
        write_images(tmp_path / 'test' / name / 'img1', walk())
    assert track(tmp_path / 'test', tmp_path / 'out', '--split', 'second-half') == 0
    first, second = (tmp_path / 'out' / f'MOT17-0{n}-SDP.txt' for n in (1, 3))
    assert read_results(first).frames.tolist() == list(range(6, 12))
    assert first.read_text() == second.read_text()
    assert len(zipfile.ZipFile(tmp_path / 'out' / 'submission.zip').namelist()) == 6


def test_offline_fills_a_gap_in_the_results_and_the_video(tmp_path):
    images = walk(frames=40)
    images[20:23] = [picture((160, 96))] * 3
    assert track(write_clip(tmp_path / 'clip.mp4', images), tmp_path / 'out', '--offline', '--video') == 0
    assert read_results(tmp_path / 'out' / 'clip.txt').frames.tolist() == list(range(40))
    assert list(open_source(tmp_path / 'out' / 'clip.mp4'))[21].max() > 100


def test_settings_reach_the_association(tmp_path):
    folder = write_images(tmp_path / 'shots', walk())
    assert track(folder, tmp_path / 'out', '--association', 'fusion', '--set', 'min_area=2000') == 0
    assert (tmp_path / 'out' / 'shots.txt').read_text() == ''


@pytest.mark.parametrize(
    ('source', 'options', 'message'),
    [
        ('missing.mp4', [], 'missing.mp4 does not exist'),
        ('empty', [], 'holds no sequence'),
        ('labels', [], 'has no images'),
        ('shots', ['--split', 'first-half'], '--split applies to sequences'),
        ('shots', ['--association', 'sort'], 'no association named'),
        ('shots', ['--set', 'colour=1'], "no setting 'colour'"),
        ('shots', ['--fps', '0'], 'A frame rate lies between'),
        ('0', ['--offline', '--video'], 'cannot be read again'),
    ],
)
def test_mistakes_are_explained_before_anything_is_written(
    tmp_path, monkeypatch, capsys, source, options, message
):
    monkeypatch.chdir(tmp_path)
    write_images(tmp_path / 'shots', walk(frames=1))
    (tmp_path / 'empty').mkdir()
    (tmp_path / 'labels').mkdir()
    (tmp_path / 'labels' / 'gt.txt').write_text('1,1,5,5,10,10,1,1,1\n')
    assert track(source, 'out', *options) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / 'out').exists()
