# Our recipe for the 20 classes of VOC 2007: make voc2007 VOC=PATH
memory_gb: 8
resolution:  # Photos keep their size.
  max_scale: 1.25
  megapixels: 0.1875
augmentation:
  flips: true
  rotations: false
  tilt: 4
holdout:  # Each member learns from seven eighths of the images.
  folds: 8
proposals:
  segments: true
  top: 750  # Trades accuracy for time, also after training.
  prior_density: 0.1
detector:
  learners: 1024
  shrinkage: 0.3
  rounds: 3
  samples: 300000
  rejection_loss: 0.03
