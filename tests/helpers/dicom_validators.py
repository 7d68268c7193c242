"""The three outside validators, each giving the faults that it finds."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

PIXELMED = Path("/usr/share/java/pixelmed.jar")

# PixelMed's own command starts a JVM and compiles its rules for each file, which takes far longer than checking it.
_DRIVER = """
import com.pixelmed.dicom.AttributeList;
import com.pixelmed.validate.DicomSRValidator;

public class Validate {
    public static void main(String[] paths) throws Exception {
        DicomSRValidator validator = new DicomSRValidator();
        for (String path : paths) {
            AttributeList attributes = new AttributeList();
            attributes.read(path);
            System.out.println("@@@" + validator.validate(attributes));
        }
    }
}
"""
_KNOWN_LIMITS = re.compile(
    # The standard puts the last operating point in place of n; PixelMed wants the letter.
    r"Incorrect units.*\{[01]:n\}"
    # Its copy of TID 4005 ends before the rows for a composite feature's change and place.
    r'|"Composite Feature"\)/(NUM \((129806009|129810007)|CODE \((111049|111048|111014|111020)).*not in template'
)


def run(program, *arguments):
    """A system program's exit status and output. The test is skipped if the program is absent."""
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    done = subprocess.run(
        [program, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=600, check=False
    )
    return done.returncode, done.stdout.decode(errors="replace")


def dciodvfy_faults(path):
    status, output = run("dciodvfy", path)
    return [line for line in output.splitlines() if line.startswith("Error")] or ([output] if status else [])


def dcmtk_faults(path):
    """By the DCMTK program for the file's kind. Its warnings count too, but for those on its own limits."""
    kind = re.match("[a-z]+", path.name)[0]
    status, output = run(
        {"sr": "dsrdump", "tid": "dsrdump", "gsps": "dcmpschk", "sc": "dcm2pnm", "seg": "dcm2pnm"}[kind],
        *(["--no-output"] if kind in ("sc", "seg") else []),
        path,
    )
    if kind == "gsps":
        return [] if status == 0 and "Test passed" in output else [output]
    complaints = [line for line in output.splitlines() if re.match("[EWF]: ", line)]
    return [line for line in complaints if not re.search("UTF-8|ISO_IR 192|template constraints", line)] or (
        [output] if status else []
    )


def pixelmed_faults(paths, scratch):
    """The faults of each structured report. PixelMed exits 0 whatever happens, so only its words count."""
    if not PIXELMED.exists():
        pytest.skip("needs PixelMed (libpixelmed-java)")
    (driver := scratch / "Validate.java").write_text(_DRIVER)
    limits = [f"-Djdk.xml.xpath{name}Limit=0" for name in ("ExprOp", "ExprGrp", "TotalOp")]
    _, output = run("java", *limits, "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", PIXELMED, driver, *paths)
    verdicts = output.split("@@@")[1:]
    assert len(verdicts) == len(paths), output
    return [_faults(verdict) for verdict in verdicts]


def _faults(verdict):
    if "Found Root Template" not in verdict or "IOD validation complete" not in verdict:
        return [verdict]
    lines = verdict.splitlines()
    return [
        line for line in lines if re.search("Error|illegal|not in template", line) and not _KNOWN_LIMITS.search(line)
    ]
