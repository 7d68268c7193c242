"""A DICOM node: it takes studies from listed senders and returns reports to a PACS, or keeps them as a silent trial."""
