"""Files as the official trainers save them. Torch's own reading is the oracle."""

import pickle

import numpy as np
import pytest
import torch
from torch import nn

from mmlt.apis.convert.pickled import read_weights
from mmlt.core.errors import MmltError
from tests.engine.test_checkpoints import Payload
from tests.runs import run

FORMATS = pytest.mark.parametrize('is_zip', [True, False], ids=['zip', 'legacy'])


class Detector(nn.Module):
    def __init__(self):
        super().__init__()
        self.model = nn.Sequential(nn.Conv2d(3, 4, 3, bias=False), nn.BatchNorm2d(4), nn.ReLU()).half()
        self.register_buffer('anchors', torch.arange(24.0).view(4, 6).T[1:, ::2])  # a view, with an offset
        self.levels, self.unused = np.arange(3), None


@FORMATS
@pytest.mark.parametrize('layout', ['ctracker', 'cstrack', 'cstrack with a state dict'])
def test_models_and_trainers_dicts_give_their_state_dicts_and_run_nothing(layout, is_zip, tmp_path):
    model = Detector()
    model.trap = Payload(tmp_path / 'ran')
    if layout == 'ctracker':
        saved = model = nn.DataParallel(model).cpu()
    else:
        weights = model if layout == 'cstrack' else model.state_dict()
        saved = dict(epoch=3, best_fitness=np.array([0.5]), model=weights, trap=model.trap, names={'a', 'b'})
    torch.save(saved, tmp_path / 'saved.pt', _use_new_zipfile_serialization=is_zip)
    torch.testing.assert_close(read_weights(tmp_path / 'saved.pt'), dict(model.state_dict()), rtol=0, atol=0)
    assert not (tmp_path / 'ran').exists()


@FORMATS
@pytest.mark.parametrize('kept', [0, 0.1, 0.999])
def test_a_file_that_is_cut_short_is_refused(kept, is_zip, tmp_path):
    path = tmp_path / 'saved.pt'
    torch.save(Detector(), path, _use_new_zipfile_serialization=is_zip)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(MmltError, match='Copy or download it again'):
        read_weights(path)


def test_a_bare_pickle_runs_nothing_and_no_file_of_the_user_s_is_replaced(tmp_path, capsys):
    (tmp_path / 'saved.pt').write_bytes(pickle.dumps(Payload(tmp_path / 'ran')))
    assert run('convert', tmp_path / 'saved.pt', tmp_path / 'out.pth') == 1
    assert [path.name for path in tmp_path.iterdir()] == ['saved.pt']
    (tmp_path / 'out.pth').write_text('mine')
    assert run('convert', tmp_path / 'saved.pt', tmp_path / 'out.pth') == 1
    assert 'no record of writing it' in capsys.readouterr().err
