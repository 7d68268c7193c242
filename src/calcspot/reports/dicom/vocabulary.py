"""calcspot's words as the codes of PS3.16."""

from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code, snomed_mapping

from calcspot.lesions.change import Change
from calcspot.reading.dicom_view import VIEW_CODES

PRIVATE_SCHEME = "99CALCSPOT"

CLUSTER = Code("129769006", "SCT", "Calcification Cluster")
CALCIFICATION = Code("129770007", "SCT", "Individual Calcification")
CALCIFICATION_COUNT = Code("111038", "DCM", "Number of calcifications")
CALCIFICATION_TYPE = Code("111009", "DCM", "Calcification Type")
CALCIFICATION_DISTRIBUTION = Code("111008", "DCM", "Calcification Distribution")
BREAST = Code("76752008", "SCT", "Breast")
NO_UNITS = Code("1", "UCUM", "no units")
ENGLISH = Code("en", "RFC5646", "English")

BREASTS = {
    "L": Code("80248007", "SCT", "Left breast"),
    "R": Code("73056007", "SCT", "Right breast"),
    "B": Code("63762007", "SCT", "Both breasts"),
}
SIDES = {"L": codes.SCT.Left, "R": codes.SCT.Right}

_VIEWS_BY_VALUE = {code.value: code for code in codes.CID4014.concepts.values()}
VIEWS = {view: _VIEWS_BY_VALUE[current] for view, (current, _) in VIEW_CODES.items()}
VIEW_MODIFIERS = tuple(codes.CID4015.concepts.values())

MORPHOLOGIES = {
    "amorphous": codes.CID6010.AmorphousCalcification,
    "coarse": codes.CID6010.CoarsePopcornLikeCalcification,
    "coarse heterogeneous": codes.CID6010.HeterogeneousCalcification,
    "fine linear": codes.CID6010.FineLinearCastingCalcification,
    "fine pleomorphic": codes.CID6010.FinePleomorphicCalcification,
    "lucent-centred": codes.CID6010.LucentCenteredCalcification,
    "punctate": codes.CID6010.PunctateCalcification,
    "round": codes.CID6010.RoundShapedCalcification,
    "vascular": codes.CID6010.VascularCalcificationRadiographicFinding,
}
DISTRIBUTIONS = {
    "diffuse": codes.CID6012.DiffuseCalcificationDistribution,
    "grouped": codes.CID6012.GroupedCalcificationDistribution,
    "linear": codes.CID6012.LinearCalcificationDistribution,
    "regional": codes.CID6012.RegionalCalcificationDistribution,
    "segmental": codes.CID6012.SegmentalCalcificationDistribution,
}
QUADRANTS = {
    "lower inner": codes.CID6020.LowerInnerQuadrantOfBreast,
    "lower outer": codes.CID6020.LowerOuterQuadrantOfBreast,
    "upper inner": codes.CID6020.UpperInnerQuadrantOfBreast,
    "upper outer": codes.CID6020.UpperOuterQuadrantOfBreast,
}
DEPTHS = {"anterior": codes.CID6024.Anterior, "middle": codes.CID6024.Middle, "posterior": codes.CID6024.Posterior}
CLOCK_POSITIONS = {hour: codes.CID6018.concepts[f"_{hour}OClockPosition"] for hour in range(1, 13)}


def descriptor_codes(morphology: str | None, distribution: str | None) -> list[tuple[Code, Code]]:
    """The BI-RADS words as pairs of concept and value. A word that is absent, or has no code, is left out."""
    pairs = (
        (CALCIFICATION_TYPE, MORPHOLOGIES.get(morphology or "")),
        (CALCIFICATION_DISTRIBUTION, DISTRIBUTIONS.get(distribution or "")),
    )
    return [(concept, value) for concept, value in pairs if value is not None]


def change_code(change: Change, more_calcifications: int) -> Code:
    """Of CID 6002. Its "No significant changes" would be a verdict, so `seen before` has a code of our own."""
    if change == "new":
        return codes.CID6002.NewFinding
    if change == "increased":
        grown = codes.CID6002
        return grown.IncreaseInNumberOfCalcifications if more_calcifications > 0 else grown.IncreaseInSize
    return Code("SEEN", PRIVATE_SCHEME, "Seen before")


def recode_as_srt(report: Dataset) -> None:
    """Give each SNOMED code its older form (PS3.16 annex O). One that is too new to have one stays as it is."""
    for element in report.iterall():
        for code in element.value if element.VR == "SQ" else ():
            if code.get("CodingSchemeDesignator") == "SCT" and code.get("CodeValue") in snomed_mapping["SCT"]:
                code.CodeValue, code.CodingSchemeDesignator = snomed_mapping["SCT"][code.CodeValue], "SRT"
