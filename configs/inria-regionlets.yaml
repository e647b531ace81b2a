# The bundled `pedestrian` model: make pedestrian DATA=INRIAPerson
resolution:  # The shortest people, at 100 pixels, keep 15 cells of height.
  max_scale: 0.6
  megapixels: 0.5
augmentation:
  flips: true
  rotations: false
  tilt: 3
proposals:
  segments: false
  top: 200
detector:
  negatives: empty-images  # Many bystanders in the training photos have no label.
  learners: 1024
  shrinkage: 0.25
  rounds: 3
  samples: 90000
