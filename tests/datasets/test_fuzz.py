"""Damaged and hostile truth files give a dataset or an InputError, within bounded time and memory."""

import random
import subprocess
import sys

import pytest
from helpers.public_layouts import add_inbreast_image, inbreast_xml

from calcspot import InputError
from calcspot.datasets import load_dataset

SAMPLES = {
    "images.csv": b"image,patient,spacing_mm,marking,pathology\na.png,1,0.07,complete,benign\nb.png,2,0.1,normal,\n",
    "calcifications.csv": b"image;x;y;diameter_mm\na.png;10,5;20;0,3\na.png;1.234,5;7;\n",
    "clusters.csv": b"image,x0,y0,x1,y1,pathology\na.png,1,2,30,40,benign\n",
    "Info.txt": b"mdb001 G CALC M 647 503 87\nmdb001 D CALC M *NOTE 3*\nmdb002 F NORM\n",
    "AllXML/20000001.xml": inbreast_xml([("Calcification", [(1, 2)]), ("Cluster", [(3, 4), (50, 60)])]),
}
SPLINTERS = [
    *(bytes([byte]) for byte in b'",;\n\r\0\xff-.e<>&()/\\ 9'),
    b"nan",
    b"1e99",
    b"9" * 400,
    b"<array>",
    "²".encode(),
]


def layout(folder, name):
    """A sound dataset that holds the sample of this name."""
    if name.endswith(".xml"):
        add_inbreast_image(folder, 20000001, "0123456789abcdef")
    elif name == "Info.txt":
        (folder / "mdb001.pgm").touch()
    else:
        (folder / "images.csv").write_bytes(SAMPLES["images.csv"])
    (folder / name).write_bytes(SAMPLES[name])
    return folder / name


def damaged(content, chance):
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(content) + 1)
        content = content[:start] + chance.choice([b"", *SPLINTERS]) + content[start + chance.choice((0, 1, 4, 40)) :]
    return content


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path, name):
    path, chance, refusals = layout(tmp_path, name), random.Random(0), []
    assert load_dataset(tmp_path)
    for _ in range(500):
        path.write_bytes(damaged(SAMPLES[name], chance))
        try:
            images = load_dataset(tmp_path)
        except InputError as error:
            refusals.append(str(error))
        else:
            boxes = [cluster.box for image in images for cluster in image.clusters]
            assert all(-1 <= x0 <= x1 < 1e5 and -1 <= y0 <= y1 < 1e5 for x0, y0, x1, y1 in boxes)
    assert 0 < len(refusals) < 500
    assert all(message.startswith(str(tmp_path)) for message in refusals)


ENTITIES = b"".join(b'<!ENTITY e%d "%s">' % (level + 1, b"&e%d;" % level * 10) for level in range(12))
HOSTILE = {
    "entity bomb": ("AllXML/20000001.xml", lambda: b'<!DOCTYPE p [<!ENTITY e0 "x">%s]><plist>&e12;</plist>' % ENTITIES),
    "deep nesting": ("AllXML/20000001.xml", lambda: b"<plist>" + b"<array>" * 300_000),
    "huge outline file": ("AllXML/20000001.xml", lambda: b" " * 21_000_000),
    "huge film table": ("Info.txt", lambda: b"mdb001 G NORM\n" * 100_000),
    "one endless row": ("images.csv", lambda: b"image,patient\n" + b'"\n",' * 5_000_000),
    "a mark for each pixel": ("calcifications.csv", lambda: b"image,x,y\n" + b"a.png,1,1\n" * 1_000_000),
}


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with setrlimit")
def test_hostile_files_are_refused_under_a_memory_cap(tmp_path):
    for case, (name, content) in HOSTILE.items():
        (tmp_path / case).mkdir()
        layout(tmp_path / case, name).write_bytes(content())
    script = """
import resource, sys
from calcspot import InputError
from calcspot.datasets import load_dataset
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 150_000_000,) * 2)
for folder in sys.argv[1:]:
    try:
        load_dataset(folder)
    except InputError as error:
        print("MemoryError" not in str(error))
"""
    command = [sys.executable, "-c", script, *(tmp_path / case for case in HOSTILE)]
    output = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout
    assert output.split() == ["True"] * len(HOSTILE)
