# "Recursive Coarse-to-Fine Localization for Fast Object Detection" with three levels, and its own features
# and scan. The first two levels are its two-level detector. scripts/reproduce_inria.py starts from this file.
detector:
  kind: coarse-to-fine
resolution:
  max_scale: 1
  megapixels: 100
augmentation:  # Mirror images only.
  flips: true
  rotations: false
  tilt: 0
  zoom: 0
  light: 0
holdout:  # One SVM a level, on all but a twentieth of the images, which calibrates it.
  folds: 20
  members: 1
coarse_to_fine:
  levels: 3
  components: [200, 100, 0]
  delta: 1
  keep: 1
  colour: false
  window: [64, 128]
  margin: 16
  padding: 2
  cost: 0.01
  smallest_step: 1
  nested: 1
  jitter: 0
  negatives: empty
  mining_megapixels: 500
