"""What a structured report says, read without the code that wrote it."""


def items(parent, code):
    """The content items, at any depth, whose concept name has this code value."""
    found = []
    for child in parent.get("ContentSequence", []):
        if "ConceptNameCodeSequence" in child and child.ConceptNameCodeSequence[0].CodeValue == code:
            found.append(child)
        found += items(child, code)
    return found


def value(content_item):
    if content_item.ValueType == "NUM":
        return float(content_item.MeasuredValueSequence[0].NumericValue)
    return content_item.TextValue if content_item.ValueType == "TEXT" else content_item.ConceptCodeSequence[0].CodeValue


def summary(report):
    """The codes of the findings summary and of the summary of detections."""
    return value(items(report, "111017")[0]), value(items(report, "111064")[0])


def clusters(report):
    return [finding for finding in items(report, "111059") if value(finding) == "129769006"]


def referenced_images(report, parent):
    """The UIDs of the library's images that an item's children refer to."""
    uids = []
    for child in parent.ContentSequence:
        if "ReferencedContentItemIdentifier" in child:
            target = report
            for position in child.ReferencedContentItemIdentifier[1:]:
                target = target.ContentSequence[position - 1]
            uids.append(target.ReferencedSOPSequence[0].ReferencedSOPInstanceUID)
    return uids


def listed(report, keyword="CurrentRequestedProcedureEvidenceSequence"):
    """The instance UIDs in the evidence, or in another list of that form."""
    return {
        instance.ReferencedSOPInstanceUID
        for study in report.get(keyword, [])
        for series in study.ReferencedSeriesSequence
        for instance in series.ReferencedSOPSequence
    }
