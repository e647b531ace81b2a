# For video and weak CPUs: only the cheap channels, at a lower resolution.
resolution:
  object_size: 96
  small_object_size: 28
features:
  channels: [hog, lbp, covariance, colour]
proposals:
  segments: false
  prior_density: 0.08
detector:
  regions: 192
  learners: 192
sdm:
  min_chance: 0.05
  candidates: 60
reloc:
  verifier: false
