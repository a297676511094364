# The mini set: five short sequences of MOT15 and MOT17. Configs give these roots to their datasets.
mini_roots = [
    'MOT15/train/ETH-Sunnyday',
    'MOT15/train/PETS09-S2L1',
    'MOT15/train/TUD-Stadtmitte',
    'MOT17/train/MOT17-09-SDP',
    'MOT17/train/MOT17-11-SDP',
]
