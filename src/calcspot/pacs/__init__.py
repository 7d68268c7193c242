"""Someone else's archive, by DICOMweb or DIMSE: finding exams, copying their mammograms, and storing reports."""
