"""The parts of reproduce_voc2007.py."""
