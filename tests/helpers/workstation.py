"""Studies to review, a real `calcspot review` process, and ways to use it: its routes, and Chromium."""

import shutil
import subprocess
import sys
from base64 import b64decode
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from types import SimpleNamespace

import httpx2
import numpy as np
from helpers.dicom_files import plain_breast, write_dicom
from helpers.made_results import MODEL, analysed, cluster_at
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from calcspot.datasets import load_dataset
from calcspot.methods import load_model
from calcspot.storage.results import ModelIdentity, result_path, write_result
from calcspot.storage.stamps import file_sha256
from calcspot.studies.study import short_id

TOKEN = "the-token"
SPECK = (61, 143)

expect.set_options(timeout=60_000)

# The browser talks to the server under test and to nothing else.
CHROMIUM_OPTIONS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def breast_with_speck(x=SPECK[0], y=SPECK[1], height=400, width=300):
    """A breast whose one white pixel is at (x, y)."""
    pixels = plain_breast(height, width)
    pixels[y, x] = 4095
    return pixels


def made_result(images, name, *clusters, model=MODEL, **options):
    """The result that `detect` would have written, had it found these clusters."""
    _, result = analysed(images / name, *clusters, **options)
    maker = ModelIdentity("network", model.description.name, model.sha256)
    return replace(result, image=name, input_sha256=file_sha256(images / name), model=maker)


def write_made_result(images, results, name, *clusters, **options):
    write_result(result_path(results, name), made_result(images, name, *clusters, **options))


def write_study(folder):
    """Patient A has four views and a best score of 0.7, B one view and 0.9, and C one view and no cluster."""
    study = SimpleNamespace(images=folder / "images", results=folder / "results")
    views = {
        "A/L-MLO": [cluster_at(80, 150, 0.65), cluster_at(120, 260, 0.45)],
        "A/R-CC": [],
        "A/L-CC": [cluster_at(100, 200, 0.7)],
        "A/R-MLO": [],
        "B/L-CC": [cluster_at(100, 200, 0.9)],
        "C/L-CC": [],
    }
    for index, (name, clusters) in enumerate(views.items()):
        patient, side, view = name.replace("/", "-").split("-")
        pixels = plain_breast(400, 300, seed=index)[:, :: -1 if side == "R" else 1]
        attributes = {"PatientID": patient, "StudyInstanceUID": f"1.2.{ord(patient)}"}
        write_dicom(study.images / f"{name}.dcm", pixels, 0.1, side, view, **attributes)
        write_made_result(study.images, study.results, f"{name}.dcm", *clusters)
    return study


class Api:
    """The server's routes, as the page calls them."""

    def __init__(self, client, token, workstation=None):
        self.client, self.token, self.workstation = client, token, workstation

    @classmethod
    def at(cls, address):
        origin, _, token = address.partition("/?token=")
        return cls(httpx2.Client(base_url=origin, trust_env=False, timeout=60), token)

    def get(self, route, **query):
        return self.client.get(f"/{self.token}/api/{route}", params=query)

    def post(self, route, body=None, **query):
        return self.client.post(f"/{self.token}/api/{route}", json=body, params=query)

    def rows(self, **query):
        return {row["title"]: row for row in self.get("worklist", **query).json()["rows"]}

    def image(self, name, part="", **query):
        return self.get(f"images/{short_id(name)}{part}", **query)

    def items(self, name, reader, mode="own"):
        return self.read(name, reader, mode)["items"]

    def edit(self, name, reader, item, after, before=None, mode="own", **more):
        self.post("readers", {"name": reader})
        body = {
            "sha256": self.image(name).json()["sha256"],
            "changes": [{"id": item, "before": before, "after": after}],
        }
        return self.post(f"images/{short_id(name)}/reads/{mode}", body | more, reader=reader)

    def read(self, name, reader, mode="own"):
        return self.image(name, f"/reads/{mode}", reader=reader).json()

    def case(self, title, part="", **query):
        return self.get(f"cases/{self.rows()[title]['id']}{part}", **query)

    def export(self, read, reader="", **options):
        """The answer, and the exported images by name."""
        answer = self.post("exports", {"read": read, **options}, reader=reader).json()
        return answer, {image.name: image for image in load_dataset(answer["folder"])} if "folder" in answer else {}

    def withdraw(self, title, reader, withdrawn=True):
        return self.post(f"cases/{self.rows()[title]['id']}/withdrawal", {"withdrawn": withdrawn}, reader=reader)

    def lock(self, title, reader):
        self.post("readers", {"name": reader})
        return self.post(f"cases/{self.rows()[title]['id']}/lock", reader=reader)


def model_with(folder, **description):
    """The bundled wavelet model, described anew and saved as `folder`/mine.calcspot."""
    model = load_model(method="wavelet")
    model = type(model)(
        model.description.model_copy(update={"name": "mine", "threshold": 0.6} | description), model.arrays
    )
    model.save(folder / "mine.calcspot")
    return model


def point(x, y, **more):
    return {"kind": "point", "x": x, "y": y, **more}


def box(*corners, **more):
    return {"kind": "box", "box": list(corners), **more}


def verdict(marking, **more):
    return {"kind": "verdict", "marking": marking, **more}


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_OPTIONS)
        yield browser
        browser.close()


@contextmanager
def review_process(*arguments, **options):
    """The running command. Its `address` is the first line that it printed."""
    command = [sys.executable, "-m", "calcspot", "review", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            process.address = process.stdout.readline().strip()
            assert process.address.startswith("http://127.0.0.1:"), "the server did not start"
            yield process
        finally:
            process.kill()


def ready(page, name):
    """An image's pane, once all of its case has loaded."""
    pane = pane_of(page, name)
    expect(page.locator("#case")).to_have_attribute("aria-busy", "false")
    return pane


def settle(page):
    """Wait until what was last done has been drawn."""
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def intercept(page, pattern, handler, **options):
    """`page.route`, once it holds: in a page that has loaded, Chromium lets the next few requests slip past."""
    page.route(pattern, handler, **options)
    page.route("**/probe", lambda route: route.abort())
    while page.evaluate("fetch('probe').then(() => true, () => false)"):
        settle(page)
    page.unroute("**/probe")


def pane_of(page, name):
    """The pane that shows an image, once it is painted."""
    pane = page.locator(f'#panes .pane[data-painted$="{name}"]')
    pane.wait_for()
    settle(page)
    return pane


def greys(pane, layer="pixels", wait=True):
    """A pane's canvas in device pixels: the grey of the picture, or the opacity of the overlay."""
    if wait:
        settle(pane.page)
    address = pane.locator(f"canvas.{layer}").evaluate("(canvas) => canvas.toDataURL()")
    rgba = np.asarray(Image.open(BytesIO(b64decode(address.partition(",")[2]))).convert("RGBA"))
    return rgba[..., 0 if layer == "pixels" else 3].astype(int)


def on_page(pane, column, row):
    """Where a device pixel of a pane is, for the mouse."""
    place, ratio = pane.bounding_box(), pane.page.evaluate("devicePixelRatio")
    return (round(place["x"] * ratio) + column + 0.5) / ratio, (round(place["y"] * ratio) + row + 0.5) / ratio


def brightest(pane):
    """The device pixel in the middle of what is brightest, as (column, row)."""
    shown = greys(pane)
    rows, columns = np.nonzero(shown == shown.max())
    return int(columns.mean()), int(rows.mean())


def drag(page, *places, button="left"):
    page.mouse.move(*places[0])
    page.mouse.down(button=button)
    for place in places[1:]:
        page.mouse.move(*place, steps=2)
    page.mouse.up(button=button)
    settle(page)


def sign_in(page, name, adjudicator=False):
    page.get_by_label("Your name").fill(name)
    page.get_by_label("Adjudicator").set_checked(adjudicator)
    page.get_by_role("button", name="Start reading").click()
    expect(page.locator("#reader")).to_contain_text(name)


def saved(page):
    """Wait until the server has confirmed every edit."""
    settle(page)
    expect(page.locator("#saved")).to_have_text("Saved")
