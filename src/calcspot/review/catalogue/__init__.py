"""What is reviewed: the cases under a path, their pictures, and what detectors made of them."""
