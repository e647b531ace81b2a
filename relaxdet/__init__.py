"""Train and run object detectors on an ordinary CPU."""
