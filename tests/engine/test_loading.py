"""Where a runner's weights come from."""

import base64
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.runner import CheckpointLoader, Runner

from mmlt.apis.config import load_config
from mmlt.core.errors import MmltError
from mmlt.engine.loading import local_copy
from tests.engine.test_checkpoints import Payload
from tests.runs import TINY, snapshot, train


@pytest.fixture
def host(trained):
    """A server on this machine, whose every file is called model.pth."""
    files = {
        '/a/model.pth': trained,
        '/b/model.pth': trained.with_name('epoch_14.pth'),
        '/page/model.pth': TINY,
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path, _, query = self.path.partition('?')
            has_password = self.headers['Authorization'] == f'Basic {base64.b64encode(b"me:SECRET").decode()}'
            if path not in files or not (has_password or query == 'token=SECRET,1'):
                return self.send_error(403)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(files[path].read_bytes())

        def log_message(self, *args):
            pass

    with HTTPServer(('127.0.0.1', 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f'127.0.0.1:{server.server_port}'
        server.shutdown()


def test_no_secret_of_a_url_reaches_the_console_or_the_work_folder(host, scene, tmp_path, capfd):
    options = f'load_from=http://{host}/a/model.pth?token=SECRET,1', 'train_dataloader.dataset.split=(0,0.1)'
    assert train(scene, tmp_path, *options) == 0
    assert 'SECRET' not in ''.join(capfd.readouterr())
    assert [path for path, data in snapshot(tmp_path).items() if b'SECRET' in data] == []


def test_downloads_are_cached_by_their_whole_url(host, trained):
    first, second = (Path(local_copy(f'http://me:SECRET@{host}/{name}/model.pth')) for name in 'ab')
    assert first.read_bytes() == trained.read_bytes() != second.read_bytes()


@pytest.mark.parametrize(
    ('url', 'message'),
    [
        ('http://{}/missing/SECRET', 'HTTP 403'),
        ('http://{}/page/model.pth?token=SECRET,1', 'not a whole checkpoint'),
        ('http://{}/a b?token=SECRET', 'Could not download'),
        ('http:/me:SECRET@{}/a/model.pth', 'Give an https'),
    ],
)
def test_a_failed_download_names_only_the_host(host, url, message):
    with pytest.raises(MmltError, match=message) as caught:
        local_copy(url.format(host))
    assert 'SECRET' not in str(caught.value)


def test_mmengine_still_loads_its_own_checkpoints_for_other_code(tmp_path):
    torch.save({'meta': {'seed': np.int64(3)}}, tmp_path / 'theirs.pth')
    assert CheckpointLoader.load_checkpoint(str(tmp_path / 'theirs.pth'))['meta']['seed'] == 3


@pytest.mark.parametrize('route', ['file', 'other scheme', 'pretrained part'])
def test_the_stock_runner_unpickles_nothing_with_mmlt_s_configs(route, scene, tmp_path, monkeypatch):
    bad = tmp_path / 'bad.pth'
    torch.save({'state_dict': {}, 'meta': {'extra': Payload(tmp_path / 'ran')}}, bad)
    schemes = {
        'store://': lambda name, device: torch.load(bad, weights_only=False),
        **CheckpointLoader._schemes,
    }
    monkeypatch.setattr(CheckpointLoader, '_schemes', schemes)
    cfg = load_config(TINY, scene)
    cfg.work_dir, cfg.experiment_name = str(tmp_path / 'run'), route
    if route == 'pretrained part':
        cfg.model.init_cfg = dict(type='Pretrained', checkpoint=str(bad))
    else:
        cfg.load_from = str(bad) if route == 'file' else 'store://bad.pth'
    with pytest.raises(Exception, match=r'run code|Weights only load failed'):
        Runner.from_cfg(cfg).train()
    assert not (tmp_path / 'ran').exists()
