"""Made-up copies of the public data sets' layouts."""

import plistlib

import numpy as np
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import ImplicitVRLittleEndian, SecondaryCaptureImageStorage, generate_uid

CBIS_HEADER = (
    "patient_id,breast density,left or right breast,image view,abnormality id,abnormality type,calc type,"
    "calc distribution,assessment,pathology,subtlety,image file path,cropped image file path,ROI mask file path\n"
)


def write_capture(path, pixels, description="", series_uid=None):
    """A DICOM file as CBIS-DDSM has them: secondary capture, with no spacing."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    dataset.SOPClassUID, dataset.SOPInstanceUID = SecondaryCaptureImageStorage, generate_uid()
    dataset.Modality, dataset.SeriesDescription = "MG", description
    dataset.SeriesInstanceUID = series_uid or generate_uid()
    dataset.set_pixel_data(pixels, "MONOCHROME2", 8 * pixels.itemsize)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)


def add_cbis_finding(
    root, patient, pathology, *, crop=None, whole=None, box=None, mask_shape=None, number=1, test=False, kind="Calc"
):
    """Add a row to a table, with its crop, its whole image and its mask if given. Pixels are 16 bits, at 0.05 mm."""
    case = f"{kind}-{'Test' if test else 'Training'}_P_{patient:05}_LEFT_CC"
    # The downloader names the inner folders and files otherwise than the table does.
    images, series = root / "manifest-1" / "CBIS-DDSM", "08-29-2017-DDSM-NA-1/1.000000-images-2"
    mask_name, crop_name = ("1-1.dcm", "1-2.dcm")[:: 1 if patient % 2 else -1]
    if crop is not None:
        write_capture(images / f"{case}_{number}" / series / crop_name, crop, "cropped images")
    if whole is not None:
        write_capture(images / case / series / "1-1.dcm", whole, "full mammogram images")
    if box is not None:
        mask = np.zeros(mask_shape or whole.shape, np.uint8)
        x0, y0, x1, y1 = box
        mask[y0 : y1 + 1, x0 : x1 + 1] = 255
        write_capture(images / f"{case}_{number}" / series / mask_name, mask, "ROI mask images")
    table = root / f"{kind.lower()}_case_description_{'test' if test else 'train'}_set.csv"
    root.mkdir(parents=True, exist_ok=True)
    own = f"{case}_{number}/1.5/1.6.{patient}.{number}"
    table.write_text(
        (table.read_text() if table.exists() else CBIS_HEADER)
        + f"P_{patient:05},2,LEFT,CC,{number},calcification,AMORPHOUS,CLUSTERED,4,{pathology},3,"
        f'{case}/1.3/1.4.{patient}/000000.dcm,"{own}/000001.dcm\n",{own}/000000.dcm\n'
    )


def inbreast_xml(regions):
    """An annotation file's bytes, from (name, points) pairs."""
    rois = [{"Name": name, "Point_px": [f"({x:f}, {y:f})" for x, y in points]} for name, points in regions]
    return plistlib.dumps({"Images": [{"ImageIndex": 0, "NumberOfROIs": len(rois), "ROIs": rois}]})


def add_inbreast_image(root, number, patient, regions=None, birads="2"):
    """Add an empty DICOM file, its row and, unless `regions` is None, its XML file. Returns the DICOM file's path."""
    for folder in ("AllDICOMs", "AllXML"):
        (root / folder).mkdir(parents=True, exist_ok=True)
    if regions is not None:
        (root / "AllXML" / f"{number}.xml").write_bytes(inbreast_xml(regions))
    table = root / "INbreast.csv"
    header = "Patient ID;Patient age;Laterality;View;Acquisition date;File Name;ACR;Bi-Rads\n"
    table.write_text(
        (table.read_text() if table.exists() else header) + f"removed;removed;R;MLO;201001;{number};3;{birads}\n"
    )
    path = root / "AllDICOMs" / f"{number}_{patient}_MG_R_ML_ANON.dcm"
    path.touch()
    return path
