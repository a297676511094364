"""The review page: one HTML file that holds its style, its scripts and its data.

The data is JSON in ``<script>`` elements, which the page parses only when it needs them. ``summary`` has the
scores, the events and the identities, as columns. ``sequence-N`` has the timeline and the moments of one
sequence, and ``crops-N`` its pictures.
"""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from importlib.resources import files
from string import Template
from typing import Any, NamedTuple

import numpy as np

from mmlt.apis.review.findings import CHANGES, Finding
from mmlt.apis.review.moments import Moments, moments_of
from mmlt.core.review import ClassErrors, Events
from mmlt.core.review.histories import pick
from mmlt.core.sequence import VideoSequence

MAX_EVENTS = 20_000  # On the page, for each result. The costliest are kept, and events.csv has them all.
_MIN_EVENTS = 200  # For each class of a sequence, however small its share of the data.
_SWITCH_WEIGHT = 20  # A switch is worth a look before a miss of this many boxes.
_SCRIPTS = 'common', 'scores', 'costs', 'lengths', 'events', 'detail', 'timeline', 'advice', 'main'

Table = dict[str, np.ndarray]


class Shown(NamedTuple):
    """The E events of one sequence that are on the page: their (E,) weights, and their moments."""

    sequence: VideoSequence
    weights: np.ndarray
    moments: Moments


class Page:
    """Gathers the findings sequence by sequence, keeping only what it shows.

    Attributes:
        shown: For each sequence added so far.
    """

    def __init__(self, sequences: Sequence[VideoSequence]) -> None:
        self.shown: list[Shown] = []
        self._boxes = sum(len(sequence.annotations or ()) for sequence in sequences)
        self._classes: dict[str, int] = {}
        self._tables: dict[str, list[Table]] = defaultdict(list)
        self._parts: dict[str, str] = {}

    def add(self, sequence: VideoSequence, findings: Sequence[Finding]) -> None:
        """Add the next sequence."""
        number = len(self.shown)
        weights, moments, spans = [], [], []
        for finding in findings:
            errors = finding.errors
            label = self._classes.setdefault(errors.name, len(self._classes))
            share = len(errors.truth.table) / max(self._boxes, 1)
            rows = np.argsort(-_weights(errors.events), kind='stable')[
                : max(int(MAX_EVENTS * share), _MIN_EVENTS)
            ]
            events = errors.events[rows]
            identities, own_spans = _timeline(errors)
            place = {'sequence': number, 'label': label, 'result': finding.result}
            self._add_rows('events', _event_columns(events) | {'change': finding.changes[rows]}, place)
            self._add_rows('identities', identities, place)
            weights.append(_weights(events))
            moments.append(moments_of(sequence, errors, events))
            spans.append(own_spans)
        joined = Moments(*map(np.concatenate, zip(*moments, strict=True)))
        self.shown.append(Shown(sequence, np.concatenate(weights), joined))
        details = {'spans': np.concatenate(spans), **joined._replace(frames=joined.frames + 1)._asdict()}
        self._parts[f'sequence-{number}'] = _as_json({key: part.ravel() for key, part in details.items()})

    def add_crops(self, number: int, crops: Mapping[int, Sequence[str | None]]) -> None:
        """Add three image URLs for some events of a sequence, by their place among those shown."""
        self._parts[f'crops-{number}'] = _as_json(crops)

    def render(self, summary: Mapping[str, Any]) -> str:
        """The HTML. ``summary`` has what is known only at the end: the scores, costs and advice."""
        tables = {
            name: {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
            for name, parts in self._tables.items()
        }
        sequences = [
            {'name': s.name, 'first': s.frames.start + 1, 'last': s.frames.stop, 'size': s.size}
            for s, _, _ in self.shown
        ]
        names = {'sequences': sequences, 'classes': list(self._classes), 'changes': CHANGES}
        parts = {'summary': _as_json({**summary, **tables, **names})} | self._parts
        data = (f'<script type="application/json" id="{key}">{text}</script>' for key, text in parts.items())
        scripts = '\n'.join(_asset(f'{name}.js') for name in _SCRIPTS)
        template = Template(_asset('index.html'))
        return template.substitute(style=_asset('style.css'), data='\n'.join(data), scripts=scripts)

    def _add_rows(self, name: str, table: Table, constants: Mapping[str, int]) -> None:
        count = len(next(iter(table.values())))
        self._tables[name].append(table | {key: np.full(count, value) for key, value in constants.items()})


def _weights(events: Events) -> np.ndarray:
    """(E,) how much each event deserves a look."""
    return events.identity_errors + events.lengths + _SWITCH_WEIGHT * events.are('switch')


def _event_columns(events: Events) -> Table:
    return {
        'cause': events.causes,
        'frame': events.frames + 1,
        'lastFrame': events.last_frames + 1,
        'length': events.lengths,
        'trueId': events.true_ids,
        'predictedId': events.predicted_ids,
        'previousId': events.previous_ids,
        'otherId': events.other_ids,
        'gap': events.gaps,
        'trackLength': events.track_lengths,
        'cost': events.identity_errors,
    }


def _timeline(errors: ClassErrors) -> tuple[Table, np.ndarray]:
    """A row for each identity, and (S, 3) spans: a first and a last frame, and the id matched or -1."""
    truth = errors.truth
    followed_by = pick(errors.predicted.table.ids, truth.partners)
    runs = truth.runs(np.ones(len(truth.table), bool), followed_by)
    firsts, frames, count = runs.firsts, truth.table.frames + 1, len(truth.ids)
    identities = {
        'id': truth.ids,
        'length': truth.lengths,
        'found': np.bincount(truth.tracks[truth.matched], minlength=count),
        'kept': np.bincount(truth.tracks[truth.credited], minlength=count),
        'switches': np.bincount(truth.ids.searchsorted(errors.switches.true_ids), minlength=count),
        'spanCount': np.bincount(truth.tracks[firsts], minlength=count),
    }
    return identities, np.column_stack(
        [frames[firsts], frames[runs.lasts] + truth.stride - 1, followed_by[firsts]]
    )


def _as_json(data: Any) -> str:
    """JSON in which no name can end the ``<script>`` around it."""
    return json.dumps(data, separators=(',', ':'), default=np.ndarray.tolist).replace('<', r'\u003c')


def _asset(name: str) -> str:
    return (files(__package__) / 'page' / name).read_text(encoding='utf-8')
