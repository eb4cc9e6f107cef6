"""The form of `serve`, in Chromium and Firefox. Selenium drives them, since Playwright needs its own Firefox."""

import shutil

import numpy as np
import polars as pl
import psutil
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait
from support import dense, nnlab, record_of, serving, write_config

pytestmark = pytest.mark.slow
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 640}


@pytest.fixture(scope="module")
def trips(tmp_path_factory):
    """Long trips and those in the evening are late. The file has decimal commas, and many columns."""
    folder, random = tmp_path_factory.mktemp("trips"), np.random.default_rng(0)
    distance, minutes = random.uniform(0, 10, 601).round(2), random.integers(0, 60 * 24 * 20, 601)
    columns = {
        "distance": distance,
        "start": np.datetime_as_string(np.datetime64("2024-03-01T00:00") + minutes),
        "passengers": random.choice([1, 1, 1, 2, 6], 601),
        "payment": random.choice(["Card", "Voucher", "Voucher"], 601),
        **{f"sensor{number}": random.normal(size=601).round(2) for number in range(12)},
        "late": (distance + 6 * (minutes % 1440 > 960) + random.normal(size=601) > 9.5).astype(int),
    }
    pl.DataFrame(columns).write_csv(folder / "trips.csv", separator=";", decimal_comma=True)
    recipe = {"epochs": 30, "optimizer": {"type": "Adam", "learning_rate": 0.03}, "threshold": {"recall": 0.95}}
    data = {"source": "trips.csv", "target": "late", "time": "none"}
    nnlab("train", write_config([dense(2)], data, recipe, folder / "trips.yaml"), "--out", folder / "run")
    with serving(folder / "run") as client:
        client.run = folder / "run"
        yield client


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def driver(request, lacking):
    def find(name):
        return shutil.which(name) or lacking(f"needs {name} on the PATH")

    if request.param == "chromium":
        kind, options = webdriver.Chrome, webdriver.ChromeOptions()
        service, options.binary_location = webdriver.ChromeService(find("chromedriver")), find("chromium")
        options.add_argument("--no-sandbox")  # Chromium's sandbox refuses root, which CI is.
    else:
        kind, options = webdriver.Firefox, webdriver.FirefoxOptions()
        service, options.binary_location = webdriver.FirefoxService(find("geckodriver")), find("firefox-esr")
    options.add_argument("--headless")
    options.enable_bidi = True
    with kind(options=options, service=service) as started:
        yield started


class Form:
    def __init__(self, driver, address, size):
        self.driver = driver
        driver.browsing_context.set_viewport(driver.current_window_handle, viewport=size)
        driver.get(str(address))
        self.wait_until(lambda: self.text("#answer"))

    def wait_until(self, condition):
        WebDriverWait(self.driver, 30, 0.02).until(lambda _: condition())

    def text(self, selector):
        return self.driver.execute_script("return document.querySelector(arguments[0]).textContent", selector)

    def field(self, name):
        return self.driver.find_element(By.XPATH, f"//label[span='{name}']/*[2]")

    def remark(self, name):
        return self.driver.find_element(By.XPATH, f"//label[span='{name}']/small").text

    def type(self, name, text):
        self.field(name).clear()
        self.field(name).send_keys(text)

    def row(self):
        script = "return [...fields.querySelectorAll('input, select')].map((field) => field.value)"
        return ";".join(self.driver.execute_script(script))


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def form(request, driver, trips):
    return Form(driver, trips.base_url, request.param)


def wait_for_predicts_answer(form, trips):
    line = nnlab("predict", trips.run, "--input", form.row(), "--json").json
    form.wait_until(lambda: f"1{line['probabilities']['1']:.1%}" in form.text("#bars"))
    assert form.text("#answer") == line["prediction"]
    return line["probabilities"]["1"]


def test_it_starts_at_typical_values_and_names_the_target_and_the_threshold(form, trips):
    assert [form.field(name).get_property("value") for name in ("passengers", "payment")] == ["1", "Voucher"]
    assert form.text("#question") == "Predicted late"
    threshold = record_of(trips.run)["preprocessing"]["target"]["threshold"]["probability"]
    assert f"is 1 whenever its probability reaches the threshold of {threshold:.1%}" in form.text("#range")
    is_in_sight = "const box = answer.getBoundingClientRect(); return box.top >= 0 && box.bottom <= innerHeight"
    assert form.driver.execute_script(is_in_sight)
    assert form.driver.execute_script("return document.documentElement.scrollWidth <= innerWidth")


def test_a_typo_is_marked_and_a_decimal_comma_is_read_as_predict_reads_it(form, trips):
    form.type("distance", "4x5")
    form.wait_until(lambda: "4x5" in form.text("#error"))
    assert (form.text("#answer"), form.field("distance").get_attribute("aria-invalid")) == ("", "true")
    form.type("distance", "7,25")
    wait_for_predicts_answer(form, trips)
    form.wait_until(lambda: form.remark("distance") == "Read as 7.25.")
    assert form.text("#reasons li").startswith("distance is 7.25, not its typical value. That raises")


def test_a_date_has_its_time_of_day(form, trips):
    assert form.field("start").get_attribute("type") == "datetime-local"
    form.type("distance", "6")
    chances = []
    for time in ("08:00", "20:00"):  # The keys for a date differ with the browser's language.
        script = "arguments[0].value = arguments[1]; fields.oninput()"
        form.driver.execute_script(script, form.field("start"), f"2024-03-10T{time}")
        chances.append(wait_for_predicts_answer(form, trips))
    assert chances[0] < 0.2 < 0.6 < chances[1]


def test_a_slow_server_shows_a_sign_of_waiting(form, trips):
    server, sign = psutil.Process(trips.pid), form.driver.find_element(By.ID, "waiting")
    assert sign.value_of_css_property("opacity") == "0"
    server.suspend()
    try:
        form.type("distance", "9")
        form.wait_until(lambda: sign.value_of_css_property("opacity") == "1")
    finally:
        server.resume()
    wait_for_predicts_answer(form, trips)
    form.wait_until(lambda: sign.value_of_css_property("opacity") == "0")


def test_a_stopped_server_is_told_in_words(driver, trips):
    with serving(trips.run) as client:
        form = Form(driver, client.base_url, DESKTOP)
    form.type("distance", "9")
    form.wait_until(lambda: "Check that nnlab serve is still running" in form.text("#error"))
    assert form.text("#answer") == ""
