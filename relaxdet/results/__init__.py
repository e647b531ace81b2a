"""Results files: COCO JSON, NPZ and CSV, written as a stream and read back."""
