"""The parts of the EyeLink driver. Each is given the pylink module, which only the driver imports."""
