"""`jaxbeam car`: a JBeam car from the numbers on a set-up sheet."""
