"""A study goes from Orthanc to the node, which asks for its prior and delivers by STOW-RS. OHIF must draw the marks.

Run inside a network namespace: python -m helpers.viewer_trial FOLDER OHIF_FOLDER. A failure leaves a screenshot.
"""

import json
import shutil
import sys
import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
import numpy as np
from helpers.dicom_files import make_dataset
from helpers.orthanc import DICOMWEB, DIMSE, HTTP, Orthanc
from helpers.report_content import items, value
from helpers.running_node import LOOPBACK, Node
from playwright.sync_api import sync_playwright
from pydicom import uid
from scipy.spatial import KDTree

from calcspot.simulation.phantom import phantom_case
from calcspot.storage.results import read_result

MODEL = Path(__file__).parents[1] / "released/0.2.0/models/network.calcspot"
STUDY, PORT = "1.2.3", 8080
TOLERANCE_PX = 1.5
CHROMIUM_OPTIONS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-background-networking",
    "--no-proxy-server",
]
# The stock configuration names a server on the internet.
CONFIG = {
    "extensions": [],
    "modes": [],
    "investigationalUseDialog": {"option": "never"},
    "showWarningMessageForCrossOrigin": False,
    "showCPUFallbackMessage": False,
    "maxNumberOfWebWorkers": 1,
    "defaultDataSourceName": "pacs",
    "dataSources": [
        {
            "namespace": "@ohif/extension-default.dataSourcesModule.dicomweb",
            "sourceName": "pacs",
            "configuration": {
                "name": "pacs",
                "qidoRoot": "/dicom-web",
                "wadoRoot": "/dicom-web",
                "imageRendering": "wadors",
                "thumbnailRendering": "wadors",
                "enableStudyLazyLoad": True,
            },
        }
    ],
}
SCRIPT = """
localStorage.setItem('shownTours', '["basicViewerTour"]');
const series = () => window.services?.displaySetService.getActiveDisplaySets() ?? [];
const viewportId = () => services.viewportGridService.getActiveViewportId();
const viewport = () => services.cornerstoneViewportService.getCornerstoneViewport(viewportId());
window.trial = {
    names: () => series().map(each => each.SeriesDescription),
    show(name) {
        const displaySetInstanceUIDs = [series().find(each => each.SeriesDescription === name).displaySetInstanceUID];
        const viewportsToUpdate = [{viewportId: viewportId(), displaySetInstanceUIDs}];
        commandsManager.run('setDisplaySetsForViewports', {viewportsToUpdate});
    },
    shows: uid => viewport()?.viewportStatus === 'rendered' && viewport().getCurrentImageId()?.includes(uid),
    // Places on the screen, as the pixels of the image that is shown there.
    pixels: places => places.map(place => {
        const [x, y] = viewport().getImageData().imageData.worldToIndex(viewport().canvasToWorld(place));
        return [x, y];
    }),
    // OHIF may not draw a report's boxes until something else makes it draw.
    redraw: () => cornerstoneTools.utilities.triggerAnnotationRenderForViewportIds([viewportId()]),
    boxes: () => [...viewport().element.querySelectorAll('svg polyline')].map(
        line => trial.pixels([...line.points].map(point => [point.x, point.y]))),
    labels: () => viewport().element.querySelector('svg.svg-layer').textContent,
    coloured() {
        const canvas = viewport().getCanvas(), {width, height} = canvas, places = [];
        const data = canvas.getContext('2d').getImageData(0, 0, width, height).data;
        for (let at = 0; at < width * height; at++) {
            const colour = data.subarray(4 * at, 4 * at + 3);
            if (Math.max(...colour) - Math.min(...colour) > 20) {
                places.push([at % width + 0.5, Math.floor(at / width) + 0.5]);
            }
        }
        return trial.pixels(places);
    },
};
"""


class Site(SimpleHTTPRequestHandler):
    """OHIF's files, and Orthanc's DICOMweb under the same origin."""

    orthanc = httpx2.Client(base_url=HTTP, trust_env=False, timeout=60)

    def do_GET(self):
        scripts = {"/app-config.js": f"window.config = {json.dumps(CONFIG)}", "/init-service-worker.js": ""}
        if self.path in scripts:
            self._answer(200, "text/javascript", scripts[self.path].encode())
        elif self.path.startswith("/dicom-web/"):
            answer = self.orthanc.get(self.path, headers={"Accept": self.headers.get("Accept", "*/*")})
            self._answer(answer.status_code, answer.headers.get("Content-Type", ""), answer.content)
        else:
            self.path = "/index.html" if self.path.startswith("/viewer") else self.path
            super().do_GET()

    def _answer(self, status, kind, content):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def exam(views, study, day):
    common = {"StudyInstanceUID": study, "StudyDate": day, "FrameOfReferenceUID": uid.generate_uid()}
    return [make_dataset(view.image.pixels, 0.1, "L", view.image.header.view, **common) for view in views]


def report(folder, orthanc):
    """Gives each view's image and findings, once its reports are in Orthanc."""
    views = [view for view in phantom_case(small=True) if view.image.header.laterality == "L"]
    orthanc.add(*exam(views, "1.2.2", "20220301"))
    images = exam(views, STUDY, "20240301")
    del images[1].FrameOfReferenceUID  # many mammograms have none
    tables = {
        "listen": {"port": 11112},
        "senders": [{"ae_title": "ORTHANC", "address": "localhost"}],
        "destination": {"url": DICOMWEB},
        "priors": {"pacs": DIMSE, "wait_seconds": 120},
        "analysis": {"model": str(MODEL), "formats": ["sr", "tid1500", "seg"], "quiet_seconds": 2},
    }
    with Node(folder, **tables) as node:
        orthanc.send(orthanc.add(*images))
        assert node.settle(200)["problems"] == [], node.log
    (cad,) = (each for each in orthanc.reports(STUDY) if each.SOPClassUID == uid.MammographyCADSRStorage)
    assert "seen before on 2022-03-01" in value(items(cad, "111033")[0]), value(items(cad, "111033")[0]) + node.log
    results = (read_result(node.spool / "studies" / STUDY / f"{image.SOPInstanceUID}.dcm.json") for image in images)
    return {f"L {image.ViewPosition}": (image, result.findings) for image, result in zip(images, results, strict=True)}


@contextmanager
def ohif(folder):
    server = ThreadingHTTPServer((LOOPBACK, PORT), partial(Site, directory=folder))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_OPTIONS)
        page = browser.new_page(viewport={"width": 1000, "height": 1000}, reduced_motion="reduce")
        page.set_default_timeout(120_000)
        page.add_init_script(f"{{{SCRIPT}}}")
        page.goto(f"http://{LOOPBACK}:{PORT}/viewer?StudyInstanceUIDs={STUDY}")
        yield page
        browser.close()


def wait(page, expression, argument=None):
    return page.wait_for_function(expression, arg=argument, polling=300).json_value()


def show(page, name, image):
    wait(page, "name => trial.names().includes(name)", name)
    page.evaluate("name => trial.show(name)", name)
    wait(page, "uid => trial.shows(uid)", image.SOPInstanceUID)


def distance_px(draw, true):
    """How far the drawn points and the true ones lie from each other at most, once the drawing has settled."""
    deadline = time.monotonic() + 60
    while True:
        drawn = np.reshape(draw(), (-1, 2))
        pairs = (true, drawn), (drawn, true)
        off_px = max(KDTree(one).query(other)[0].max() for one, other in pairs) if len(drawn) else np.inf
        if off_px <= TOLERANCE_PX:
            return off_px
        assert time.monotonic() < deadline, f"what is drawn is {off_px:.1f} pixels off"
        time.sleep(0.3)


def check_boxes(page, view, image, findings):
    show(page, f"calcspot {view} measurements (research)", image)
    corners = [(x, y) for cluster in findings.clusters for x in cluster.box[::2] for y in cluster.box[1::2]]
    off_px = distance_px(lambda: page.evaluate("() => (trial.redraw(), trial.boxes())"), corners)
    label = page.evaluate("() => trial.labels()")
    assert f"Lesion 1 ranking score: {findings.clusters[0].score:.2f}" in label, label
    print(f"{view}: boxes ({len(findings.clusters)}) within {off_px:.2f} px")


def check_mask(page, view, image, findings):
    show(page, f"calcspot {view} segmentation (research)", image)
    true = np.argwhere(findings.mask())[:, ::-1]
    off_px = distance_px(lambda: page.evaluate("() => trial.coloured()"), true)
    print(f"{view}: mask ({len(true)} pixels) within {off_px:.2f} px")


def check_views(folder, ohif_folder, views):
    with ohif(ohif_folder) as page:
        try:
            wait(page, "() => trial.names().length && trial.shows('')")
            for check in (check_boxes, check_mask):
                for view, (image, findings) in views.items():
                    check(page, view, image, findings)
        except Exception:
            page.screenshot(path=folder / "failure.png")
            raise


def main(folder, ohif_folder):
    with Orthanc(folder, DicomWeb={"Host": f"{LOOPBACK}:{PORT}"}) as orthanc:
        check_views(folder, ohif_folder, report(folder, orthanc))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
