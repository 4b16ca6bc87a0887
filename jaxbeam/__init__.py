"""A differentiable node-beam simulator that reads JBeam."""
