from mmlt.datasets.transforms.view_augmentation import ViewAugmentation

PlannedTransform = ViewAugmentation
