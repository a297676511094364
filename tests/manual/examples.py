"""Runs the manual's blocks in this process and in the current folder, as a reader would run them."""

import argparse
import contextlib
import doctest
import io
import re
import runpy
import sys
from itertools import dropwhile, pairwise
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import torch
from torch.distributed.run import parse_args as parse_torchrun

import mmlt
from mmlt.cli import build_parser, main
from mmlt.core.shipped import shipped_config
from tests.conftest import REPO
from tests.forked import torchrun_arguments
from tests.manual.pages import words_of
from tests.manual.stand_ins import SMALLER

OUTPUT_OPTIONS = '--out', '--json', '--plot', '--save', '--work-dir'


def run_command(command):
    """Run one of mmlt's commands, and check that it wrote what it was asked to."""
    arguments = mmlt_arguments(words_of(command))
    assert arguments, f'Teach mmlt_arguments this command, or give its reason in NOT_RUN: {command}'
    for large, small in SMALLER.items():
        arguments = [argument.replace(large, small) for argument in arguments]
    if arguments[0] == 'ablate':
        arguments += ['--seeds', '1']
    assert main(arguments) == 0, command
    for option, value in pairwise(arguments):
        assert option not in OUTPUT_OPTIONS or Path(value).exists(), command


def check_command(command):
    """Check a command that is not run: its options must parse, and its scripts and configs must exist."""
    words = list(dropwhile(re.compile(r'[A-Z_]+=').match, words_of(command)))
    for word in words:
        assert not word.startswith(('configs/', 'tools/', '.ci/')) or (REPO / word).exists(), command
    if arguments := mmlt_arguments(words):
        parsed = vars(build_parser().parse_args(arguments))
        for config in filter(None, [parsed.get('config'), *parsed.get('configs', [])]):
            shipped_config(config)
    elif words[:2] == ['python', '-m'] and words[2].startswith('benchmarks'):
        _parse_only(words[2], words[3:])


def mmlt_arguments(words):
    """What reaches mmlt's command line, if anything. Launchers are left out, so one process does the work."""
    if words[0] == 'mmlt':
        return words[1:]
    if words[0].startswith('tools/dist_'):
        return mmlt_arguments(['torchrun', *torchrun_arguments(Path(words[0]).name, *words[1:])])
    if words[0] == 'torchrun':
        launched = parse_torchrun(words[1:])
        assert (launched.module, launched.training_script) == (True, 'mmlt')
        return launched.training_script_args
    return None


def _parse_only(module, arguments):
    """Start a module, and stop it as soon as it has parsed its arguments."""
    path = REPO / module.replace('.', '/')
    assert path.is_dir() or path.with_suffix('.py').is_file(), module
    if not arguments:  # It may have no parser at which to stop.
        return

    class Parsed(Exception):
        pass

    parse = argparse.ArgumentParser.parse_args

    def parse_and_stop(parser):
        parse(parser, arguments)
        raise Parsed

    with patch('argparse.ArgumentParser.parse_args', parse_and_stop), contextlib.suppress(Parsed):
        runpy.run_module(module, run_name='__main__')


def run_python(block):
    """Save a block if the text says to, train it if it is a config, and otherwise execute it."""
    if block.file:
        Path(block.file).write_text(block.code)
        sys.modules.pop(Path(block.file).stem, None)  # Another test may have imported its own copy.
    elif re.search(r'^(import|from) ', block.code, re.MULTILINE):
        exec(block.code, {})
    else:
        base = '' if '_base_ =' in block.code else "_base_ = 'mmlt::fairmot_light.py'\n"
        Path('example.py').write_text(base + block.code)
        assert main(['train', 'example.py']) == 0, block.code


def run_session(block):
    """Run a docstring's example, with mmlt's names imported. Any output that it shows must match."""
    names = {name: getattr(mmlt, name) for name in mmlt.__all__} | dict(
        cv2=cv2, np=np, torch=torch, Path=Path
    )
    for example in doctest.DocTestParser().get_examples(block.code):
        with contextlib.redirect_stdout(io.StringIO()) as output:
            exec(compile(example.source, '<example>', 'single'), names)
        assert not example.want or output.getvalue() == example.want, example.source
