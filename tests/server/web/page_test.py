"""Drives the page in headless Chromium, from upload to download: page_test.py BINARY."""

import json
import os
import shutil
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from selenium import webdriver
from selenium.common.exceptions import TimeoutException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

TOKEN = "a-token-for-the-page"
INPUT = "<b>x</b>"
PRODUCT = "<img src=x onerror=\"document.title='broken'\">"
TANH = "</text><script>document.title='broken'</script>&amp;"
FLOAT = "value { type: DT_FLOAT }"


def node(name, op, inputs, attributes=f"attr {{ key: 'T' {FLOAT} }}"):
    edges = " ".join(f"input: {json.dumps(source)}" for source in inputs)
    return f"node {{ name: {json.dumps(name)} op: '{op}' {edges} {attributes} }}\n"


def model():
    """y = relu(tanh(x * [[1, 2], [3, -4]])), in which the names are markup."""
    dtype = f"attr {{ key: 'dtype' {FLOAT} }}"
    shape = "attr { key: 'shape' value { shape { dim { size: -1 } dim { size: 2 } } } }"
    weights = (
        "attr { key: 'value' value { tensor { dtype: DT_FLOAT float_val: [1, 2, 3, -4] "
        "tensor_shape { dim { size: 2 } dim { size: 2 } } } } }"
    )
    return (
        node(INPUT, "Placeholder", [], dtype + shape)
        + node("w", "Const", [], dtype + weights)
        + node(PRODUCT, "MatMul", [INPUT, "w"])
        + node(TANH, "Tanh", [PRODUCT])
        + node("y", "Relu", [TANH])
    )


def npy(values):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': (1, {len(values)})}}\n".encode()
    data = struct.pack(f"<{len(values)}f", *values)
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header + data


def start_browser(downloads):
    options = webdriver.ChromeOptions()
    for flag in (
        "--headless=new",
        "--no-sandbox",  # Its sandbox does not work as root, which CI is.
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--window-size=1400,1500",
    ):
        options.add_argument(flag)
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


class PageTest(unittest.TestCase):
    binary = None

    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        token = self.write("token", TOKEN.encode())
        flags = ["--port=0", f"--store={self.folder}/store", f"--token-file={token}", "--log=off"]
        server = subprocess.Popen(
            [self.binary, "serve", *flags], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        self.addCleanup(server.communicate)
        self.addCleanup(server.terminate)
        url = next(line for line in server.stdout if b"listening" in line).split()[-1].decode()
        self.browser = start_browser(self.folder / "downloads")
        self.addCleanup(self.browser.quit)
        self.browser.get(url)

    def write(self, name, contents):
        (self.folder / name).write_bytes(contents)
        return str(self.folder / name)

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def wait_until(self, condition):
        try:
            WebDriverWait(self.browser, 30, poll_frequency=0.05).until(lambda _: condition())
        except TimeoutException:
            self.fail("the page stayed at:\n" + self.find("body").text)

    def expect(self, selector, text):
        self.wait_until(lambda: text in self.find(selector).text and not self.find("#status").text)

    def log_in(self):
        self.expect("#token-form", "token")
        self.find("#token").send_keys("wrong", Keys.ENTER)
        self.expect("#error", "token is wrong")
        self.find("#token").clear()
        self.find("#token").send_keys(TOKEN, Keys.ENTER)

    def upload(self):
        self.find("#file").send_keys(self.write("notes.pb", b"not a graph"))
        self.wait_until(self.find("#error").is_displayed)
        self.find("#file").send_keys(self.write("it's a model.pbtxt", model().encode()))
        self.expect("#inputs", INPUT)
        self.expect("#figures", "Yes")
        self.find("#inputs input").send_keys(Keys.CONTROL, "a", Keys.NULL, "3, 2", Keys.TAB)
        self.expect("#outputs", "[3, 2]")

    def fuse(self):
        Select(self.find("#selector")).select_by_value("op_types")
        for op in ("MatMul", "Relu"):
            self.find(f"#op-types [value={op}]").click()
        self.find("#fuse").click()
        self.expect("#fusion-figures", "100.0%")
        self.expect("#clusters", "remote_fused_graph/1")
        self.expect("#left-out", TANH)
        self.wait_until(lambda: self.find("#picture").get_property("naturalWidth") > 0)
        self.assertTrue(self.find("#picture").is_displayed())

    def execute(self):
        self.find("#run").click()
        self.expect("#values", "[3, 2]")
        self.find("#feeds input").send_keys(self.write("x.npy", npy([0.25, 0])))
        self.find("#run").click()
        self.expect("#values", "0.2449, 0.4621")
        self.assertTrue(self.find("#profile").text)

    def download(self):
        self.find("#download").click()
        saved = self.folder / "downloads" / "it's a model.fused.pb"
        self.wait_until(lambda: saved.exists() and saved.stat().st_size)
        self.assertEqual(saved.read_bytes().count(b"RemoteFusedGraphExecute"), 2)
        environment = {"PATH": os.environ["PATH"], "TOKEN": TOKEN}
        line = self.find("#curl").text + " --silent"
        subprocess.run(line, shell=True, cwd=self.folder, env=environment, check=True)
        self.assertEqual((self.folder / saved.name).read_bytes(), saved.read_bytes())

    def test_from_upload_to_download(self):
        self.log_in()
        self.upload()
        self.fuse()
        self.execute()
        self.download()
        self.assertEqual(self.browser.title, "graphfuse")
        markup = "main b, main script, main img:not(#picture)"
        self.assertEqual(self.browser.find_elements(By.CSS_SELECTOR, markup), [])


if __name__ == "__main__":
    PageTest.binary = sys.argv.pop(1)
    unittest.main()
