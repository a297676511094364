import pytest

from mmlt.core.errors import MmltError
from mmlt.core.work_folder import resolve_checkpoint, training_in


@pytest.fixture
def work(tmp_path):
    folder = tmp_path / 'run [1]'
    folder.mkdir()
    for name in 'epoch_9.pth', 'epoch_10.pth', 'epoch_final.pth', '.partial-12.pth':
        (folder / name).touch()
    return folder


def test_a_folder_gives_its_best_checkpoint_or_else_its_newest(work):
    assert resolve_checkpoint(work) == resolve_checkpoint(work / 'best_*.pth') == work / 'epoch_10.pth'
    best = work / 'best_mot_HOTA_epoch_5.pth'
    best.touch()
    assert resolve_checkpoint(str(work)) == resolve_checkpoint(work / 'best_*.pth') == best
    assert resolve_checkpoint(work / 'epoch_9.pth') == work / 'epoch_9.pth'


@pytest.mark.parametrize(
    ('name', 'message'),
    [('..', 'no checkpoint'), ('epoch_3.pth', 'no checkpoint'), ('a*', 'no checkpoint'), ('e*', '3 files')],
)
def test_what_names_no_one_file_is_an_error(work, name, message):
    with pytest.raises(MmltError, match=message):
        resolve_checkpoint(work / name)


def test_one_run_at_a_time_trains_in_a_folder(work):
    with training_in(work), pytest.raises(MmltError, match='Another run'), training_in(work):
        pass
    with training_in(work):
        pass
