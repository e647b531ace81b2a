# "Accurate Object Detection with Location Relaxation and Regionlets Re-localization", without our additions.
# scripts/reproduce_voc2007.py trains from this file; docs/location-relaxation-paper.md explains each choice.
resolution:  # Photos keep their size.
  max_scale: 1
  megapixels: 100
augmentation:
  flips: true
  rotations: false
  tilt: 0
  light: 0
holdout:  # A class's 6,144 tables are boosted in three runs, each without a twelfth of the images.
  folds: 12
  members: 3
features:
  channels: [hog, lbp, covariance]
proposals:
  segments: true
  priors: false
  ranking: false
  top: 100000
  segmentation:  # Table 1. In this order, the first 1, 2 and 4 cues are its other rows.
    color_spaces: [rgb, lab]
    k: [50, 100]
    similarities: [[color, texture, size, fill], [texture, size, fill]]
    max_side: 500
    sigma: 0.8
    min_size: 1.2
    merge_overlap: 1
detector:
  learner: table  # Eq. 10.
  context: false
  learners: 2048
  regions: 640
  detail: 0.5
  shrinkage: 0.6
  rounds: 2
  rejection_loss: 0.03
sdm:
  channels: [hog, lbp]
  max_steps: 30
  ranked: mean
reloc:  # Eq. 9.
  boxes: 80000
  learners: 384
  verifier: false
suppression:
  voting: false
  rescoring: false
