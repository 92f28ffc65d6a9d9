"""crosstalk-lab: an emulated fabric on one machine, without root."""
