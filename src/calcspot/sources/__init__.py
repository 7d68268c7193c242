"""Where images are kept: folders, datasets, DICOMDIRs, zips and fsspec URLs. `inputs` is the way in to all of them."""
