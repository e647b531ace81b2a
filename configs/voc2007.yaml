# The recipe of the bundled voc2007 model: make voc2007 VOC=PATH
memory_gb: 8
resolution:  # Photos keep their size.
  max_scale: 1.25
  megapixels: 0.1875
augmentation:
  flips: true
  rotations: false
  tilt: 4
proposals:
  segments: true
  top: 750  # Trades accuracy for time, also after training.
  prior_density: 0.1
detector:
  learners: 2048
  shrinkage: 0.22
  detail: 0.4
  rounds: 3
  samples: 300000
  rejection_loss: 0.03
sdm:
  samples: 10000
  ranked: path
reloc:
  boxes: 12000
  verifier: true
suppression:  # Rescoring demotes the near copies that this lets through.
  overlap: 0.55
  voting: true
  rescoring: true
