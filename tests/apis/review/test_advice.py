import re
from dataclasses import fields

import numpy as np

from mmlt.apis.review import advice
from mmlt.cli import build_parser
from mmlt.core.association import build_associator
from mmlt.core.review import CAUSES


def advice_for(tail_recall=90, **errors):
    costs = np.zeros((len(CAUSES), 4), int)
    for code, cause in enumerate(CAUSES):
        costs[code] = errors.get(f'{cause.kind}_{cause.name.replace(" ", "_")}', 0)
    scores = {
        'combined': {'boxes': 1000, 'predictions': 1000},
        'head': {'boxes': 900, 'recall': 90},
        'tail': {'boxes': 100, 'recall': tail_recall},
    }
    return advice.advise(costs, scores)


def test_the_costliest_causes_come_first_and_trifles_not_at_all():
    swaps, small = advice_for(miss_too_small=(5, 50, 50, 0), switch_swapped=(2, 2, 400, 0), false_duplicate=1)
    assert 'appearance' in swaps.title and 'resolution' in small.title
    assert swaps.why == '2 errors cost 20.0 points of IDF1 and 0.2 of MOTA.'


def test_a_weak_tail_is_pointed_out():
    assert advice_for() == []
    assert [change.title for change in advice_for(tail_recall=60)] == ['Look into the long tail']


def test_each_cause_has_one_remedy():
    assert sorted(name for *_, names in advice._REMEDIES for name in names) == sorted(advice._CODES)


def test_the_settings_and_commands_that_it_names_exist():
    texts = [how for _, how, _ in advice._REMEDIES] + [advice_for(tail_recall=60)[0].how]
    known = {field.name for field in fields(build_associator({}, 30))}
    for name, parser in build_parser()._subparsers._group_actions[0].choices.items():
        known |= {f'mmlt {name}', *re.findall(r'--[\w-]+', parser.format_usage())}
    assert set(re.findall('`(.*?)`', ' '.join(texts))) <= known
