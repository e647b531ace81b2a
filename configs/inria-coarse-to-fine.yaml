# Our coarse-to-fine pedestrian detector:
#   relaxdet train --config inria-coarse-to-fine --data INRIAPerson --model DIR
detector:
  kind: coarse-to-fine
resolution:  # Scan photos at their own size.
  max_scale: 1
  megapixels: 100
augmentation:
  flips: true
  rotations: false
  tilt: 0
  zoom: 0.1
coarse_to_fine:
  window: [64, 128]
  margin: 16
  padding: 2
  cost: 0.01
  smallest_step: 1
  keep: 0.015
  negatives: parts  # Many bystanders in the training photos have no label.
features:
  channels: [hog]  # For supervised descent, whose channels cost about as much as the scan.
sdm:
  candidates: 30
