from mmlt.apis.evaluate import evaluate
from tests.mot_files import write_file


def walk(id_, left, frames, *rest):
    return [[frame, id_, left, 0, 10, 10, *rest] for frame in frames]


def test_visdrone_drops_boxes_half_covered_by_the_union_of_regions(tmp_path):
    regions = [[1, 0, 100, 0, 3, 10, 0, 0, 0, 0], [1, 0, 101, 0, 3, 10, 0, 0, 0, 0]]  # Together 4 wide.
    regions += [[1, 0, 200, 0, 3, 10, 0, 0, 0, 0], [1, 9, 208, -5, 9, 20, 0, 11, 0, 0]]  # 5 wide in the box.
    targets = walk(1, 0, [1], 1, 4, 0, 0) + walk(1, 0, [2], 1, 5, 0, 0) + walk(2, 50, [1], 1, 3, 0, 0)
    write_file(tmp_path / 'annotations' / 'uav.txt', regions + targets + walk(3, 200, [1], 1, 4, 0, 0))
    write_file(tmp_path / 'uav.txt', targets + walk(5, 100, [1], 1, 4, 0, 0) + walk(6, 200, [1], 1, 5, 0, 0))
    scores = evaluate(tmp_path, tmp_path)
    assert list(scores['classes']) == ['pedestrian', 'car', 'van', 'truck', 'bus']
    assert [scores['combined'][key] for key in ('TP', 'FP', 'FN', 'tracks')] == [2, 1, 0, 2]
    assert scores['classes']['car']['FP'] == 1
    assert evaluate(tmp_path, tmp_path, classes=['bicycle'])['combined']['TP'] == 1


def test_visdrone_skips_a_class_in_a_clip_that_lacks_it(tmp_path):
    car, bus = walk(1, 0, [1, 2], 1, 4, 0, 0), walk(2, 50, [1, 2], 1, 9, 0, 0)
    for name, truth in {'cars': car, 'buses': bus}.items():
        write_file(tmp_path / 'annotations' / f'{name}.txt', truth)
        write_file(tmp_path / f'{name}.txt', car + bus)
    combined = evaluate(tmp_path, tmp_path)['combined']
    assert (combined['MOTA'], combined['TP'], combined['FP']) == (100, 4, 0)
