"""Real servers on loopback, and their page in real Chromium."""

import io
import math
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx2 as httpx
import numpy as np
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect
from support import dense, nnlab, refusal, sample, serving, write_config

TOKEN = "a-long-enough-token"
ODD_NAME = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def digits(digits_run):
    with serving(digits_run) as client:
        yield client


@pytest.fixture(scope="module")
def table_run(tmp_path_factory):
    """Its file has decimal commas."""
    folder = tmp_path_factory.mktemp("table")
    rows = [
        f"{n % 7},{n:02};{('Red', ODD_NAME)[n % 2]};2024-01-{n % 28 + 1:02};"
        f"{('yes', 'no')[n % 3 > 0]};{('small', ODD_NAME)[n % 7 > 3]}"
        for n in range(80)
    ]
    (folder / "t.csv").write_text("\n".join(["size;colour;day;ripe;label", *rows]))
    recipe = {"epochs": 30, "optimizer": {"type": "Adam", "learning_rate": 0.05}}
    nnlab("train", write_config([dense(2)], "t.csv", recipe, folder / "t.yaml"), "--out", folder / "run")
    return folder / "run"


@pytest.fixture(scope="module")
def table(table_run):
    with serving(table_run, NNLAB_TOKEN=TOKEN) as client:
        client.headers["Authorization"] = f"Bearer {TOKEN}"
        yield client


def png(image):
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def test_images_get_predicts_answers(digits, digits_run):
    x = sample()[0]
    files = {"a.png": png(x[0]), "b.png": png(Image.fromarray(255 - x[500]).resize((90, 70)))}
    for name, content in files.items():
        Path(name).write_bytes(content)
    own = nnlab("predict", digits_run, *files, "--json")
    answer = digits.post("/predict", files=[("file", item) for item in files.items()]).json()
    assert answer == {"predictions": own.lines, "notes": own.err.splitlines()}

    alone = pytest.approx(own.lines[0]["probabilities"], abs=1e-6)
    for request in (
        {"content": files["a.png"], "headers": {"Content-Type": "image/png"}},
        {"json": {"rows": [x[0].tolist()]}},
        {"json": x[0].ravel().tolist()},
    ):
        assert [line["probabilities"] for line in digits.post("/predict", **request).json()["predictions"]] == [alone]


def test_rows_get_predicts_answers(table, table_run):
    Path("new.csv").write_text(
        "ripe;size;colour;day\nyes;1,234;red;2024-01-05\nno;;blue;2024-02-01\nno;3;red;2024-01-05\n"
    )
    rows = [
        {"size": 1.234, "colour": "RED", "day": "2024-01-05", "ripe": True},
        {"Size": None, "colour": "blue", "day": "2024-02-01", "ripe": "no", "extra": 1},
        [3, "red", "2024-01-05", False],
    ]
    own = nnlab("predict", table_run, "new.csv", "--json").lines
    for body in ({"rows": rows}, rows):
        answer = table.post("/predict", json=body).json()
        assert answer["predictions"] == own
        assert "not seen in training (blue)" in answer["notes"][1]
    assert table.post("/predict", json=rows[0]).json()["predictions"][0]["confidence"] == pytest.approx(
        own[0]["confidence"]
    )
    schema = table.get("/openapi.json").json()["paths"]["/predict"]["post"]["requestBody"]["content"][
        "application/json"
    ]
    assert schema["schema"]["properties"]["rows"]["items"]["required"] == ["size", "colour", "day", "ripe"]


ROW = {"size": 1, "colour": "red", "day": "2024-01-05", "ripe": True}


@pytest.mark.parametrize(
    ("server", "sent", "status", "cause"),
    [
        ("table", {"content": b"{size: 1}"}, 400, "not valid JSON"),
        ("table", {"content": b"[" * 100_000}, 400, "not valid JSON"),
        ("table", {"json": {"rows": []}}, 422, "nothing to predict"),
        ("table", {"json": {"size": 1}}, 422, 'no column "colour"'),
        ("table", {"json": [ROW, ROW | {"size": "big"}]}, 422, 'row 2: "size" is "big", which is not a number'),
        ("table", {"json": [ROW | {"size": 1e300}]}, 422, "not a number"),
        ("table", {"json": [ROW | {"day": 1.5}]}, 422, "not a date"),
        ("table", {"json": [ROW | {"size": [1]}]}, 422, "must be one value"),
        ("table", {"json": [[1, 2]]}, 422, "a list of 4 values"),
        ("table", {"json": [ROW] * 10_001}, 413, "the limit is 10,000"),
        ("table", {"files": {"file": b"x"}}, 422, "takes a table's rows, not images"),
        ("table", {"content": b"a,b", "headers": {"Content-Type": "text/html"}}, 415, "Content-Type"),
        ("digits", {"files": {"file": ("notes.txt", b"words")}}, 422, "notes.txt: it is not an image"),
        ("digits", {"files": {"file": png(Image.new("1", (9000, 9000)))}}, 413, "more than 64,000,000 pixels"),
        ("digits", {"files": [("file", b"x")] * 257}, 400, "Maximum number of files is 256"),
        ("digits", {"content": b"x", "headers": {"Content-Type": "multipart/form-data"}}, 400, "boundary"),
        ("digits", {"json": [1, 2, 3]}, 422, "this model takes 28×28×1"),
        ("digits", {"json": [[1, 2], [3]]}, 422, "a list of 28×28×1 numbers"),
        ("digits", {"json": [300] * 784}, 422, "raw pixels from 0 to 255"),
        ("digits", {"json": [0] * 784, "headers": {"Host": "example.com:8000"}}, 400, "Host header"),
        ("digits", {"json": [0] * 784, "headers": {"Host": "localhost.example.com"}}, 400, "Host header"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_told_its_cause(request, server, sent, status, cause):
    response = request.getfixturevalue(server).post("/predict", **sent)
    assert (response.status_code, cause in response.json()["detail"]) == (status, True), response.text
    assert "--" not in response.text


def test_no_request_can_name_a_file(digits):
    (path := Path("seven.png").resolve()).write_bytes(png(sample()[0][0]))
    for sent in (
        {"json": str(path)},
        {"json": [{"file": str(path)}]},
        {"files": {"file": (str(path), b"")}},
        {"files": {"file": (None, str(path))}},
    ):
        assert digits.post("/predict", **sent).status_code == 422


def test_a_large_body_is_refused_before_it_is_sent_or_as_it_grows(digits):
    with socket.create_connection((digits.base_url.host, digits.base_url.port), 20) as connection:
        connection.sendall(b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 50000001\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    assert digits.post("/predict", content=(b" " * 1_000_000 for _ in range(51))).status_code == 413


@pytest.mark.skipif(sys.platform != "linux", reason="reads the server's peak memory from /proc")
@pytest.mark.slow
def test_millions_of_empty_rows_are_refused_in_little_memory(digits_run):
    empty = b"[]," * 15_999_999 + b"[]"
    with serving(digits_run) as client:

        def peak():
            return 1024 * int(Path(f"/proc/{client.pid}/status").read_text().split("VmHWM:")[1].split()[0])

        before = peak()
        for body, cause in (
            (b'{"rows": [%s]}' % empty, "16,000,000 rows; the limit is 10,000"),
            (b"[%s]" % empty.replace(b"[]", b"{}"), "16,000,000 rows; the limit is 10,000"),
            (b"[[%s]]" % empty, "16,000,002 lists and objects"),
        ):
            response = client.post("/predict", content=body)
            assert (response.status_code, cause in response.json()["detail"]) == (413, True), response.text
        assert peak() - before < 300_000_000


@pytest.mark.parametrize(("shape", "count"), [((784,), 10_000), ((28, 28, 1), 1000)])
@pytest.mark.slow
def test_the_largest_bodies_of_real_rows_pass(digits, shape, count):
    row = sample()[0][0].reshape(shape).tolist()
    (alone,) = digits.post("/predict", json={"rows": [row]}).json()["predictions"]
    answers = digits.post("/predict", json={"rows": [row] * count}).json()["predictions"]
    assert [answer["prediction"] for answer in answers] == [alone["prediction"]] * count


def test_punctuation_in_a_cell_is_not_counted_as_rows(table):
    rows = [ROW | {"colour": '\\"],[{' * 40 + "\\"}] * 10_000
    assert len(table.post("/predict", json=rows).json()["predictions"]) == 10_000


@pytest.mark.parametrize(
    ("number", "words", "cause"),
    [
        (10048, "Only one usage of each socket address is normally permitted", "Address already in use"),
        (10049, "The requested address is not valid in its context", None),
    ],
)
def test_winsocks_errors_are_told_in_words(digits_run, monkeypatch, number, words, cause):
    def bind(self, address):
        raise OSError(number, words)

    monkeypatch.setattr(socket.socket, "bind", bind)
    assert f"port 8123: {cause or words}. Choose another" in refusal("serve", digits_run, "--port", 8123)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl+C to one process alone")
@pytest.mark.parametrize("attempt", range(6))  # The signal finds a request inside Polars about one time in three.
@pytest.mark.slow
def test_ctrl_c_lets_the_requests_in_progress_finish(table_run, attempt):
    row, statuses = {"size": 1, "colour": "red", "day": "2024-01-05", "ripe": "no"}, []

    def ask_until_refused(address):
        with httpx.Client(base_url=address, trust_env=False, timeout=60) as own, suppress(httpx.TransportError):
            while True:
                statuses.append(own.post("/predict", json=row).status_code)

    with ThreadPoolExecutor() as clients, serving(table_run) as client:
        for _ in range(4):
            clients.submit(ask_until_refused, client.base_url)
        client.post("/predict", json=row)
        time.sleep(0.3)
    assert set(statuses) == {200}


def test_a_token_guards_all_that_tells_of_the_model(table, table_run):
    for wrong in ("", f"Bearer {TOKEN}x", TOKEN):
        statuses = [
            table.get(path, headers={"Authorization": wrong}).status_code
            for path in ("/model", "/openapi.json", "/predict", "/health")
        ]
        assert statuses == [401, 401, 401, 200]
    assert "needs a token" in refusal("serve", table_run, "--host", "0.0.0.0")
    assert "already in use" in refusal("serve", table_run, "--port", table.base_url.port)


@pytest.fixture
def page(browser):
    opened, errors = browser.new_page(), []
    opened.on("pageerror", errors.append)
    opened.on("request", lambda request: "//127.0.0.1:" in request.url or errors.append(request.url))
    yield opened
    opened.close()
    assert errors == []


DRAWINGS = {
    "7": [(20, 25), (95, 20), (70, 70), (50, 130)],
    "0": [(240 + 40 * math.cos(n / 3), 230 + 60 * math.sin(n / 3)) for n in range(21)],
    "2": [(200, 45), (220, 20), (255, 20), (265, 50), (195, 120), (280, 118)],
}


@pytest.mark.slow
def test_digits_drawn_off_centre_are_recognized_and_so_is_a_picture(page, digits):
    page.goto(str(digits.base_url))
    expect(page.locator("#pad")).to_be_visible()
    box = page.locator("#pad").bounding_box()
    for digit, ((x, y), *rest) in DRAWINGS.items():
        page.mouse.move(box["x"] + x, box["y"] + y)
        page.mouse.down()
        for x, y in rest:
            page.mouse.move(box["x"] + x, box["y"] + y, steps=3)
        page.mouse.up()
        page.wait_for_timeout(300)  # For the answer to the last stroke, not one on the way.
        expect(page.locator("#answer")).to_have_text(digit)
        page.click("#clear")
        expect(page.locator("#result")).to_be_hidden()
    x, y = sample()
    page.set_input_files("#file", {"name": "a.png", "mimeType": "image/png", "buffer": png(x[y == 4][0])})
    expect(page.locator("#answer")).to_have_text("4")


def test_a_click_leaves_a_dot_and_every_dropped_picture_gets_an_answer(page, digits):
    page.goto(str(digits.base_url))
    page.click("#pad")
    assert page.evaluate("pad.getContext('2d').getImageData(160, 160, 1, 1).data[0]") == 0
    expect(page.locator("#result")).to_be_hidden()
    x, y = sample()
    Image.fromarray(x[y == 1][0]).save("one.tif")
    Image.fromarray(x[y == 4][0]).save("four.png")
    page.set_input_files("#file", ["one.tif", "four.png"])
    expect(page.locator("#lines td:nth-child(2)")).to_have_text(["1", "4"])
    expect(page.locator("#previews img")).to_have_count(1)


def test_a_tables_form_follows_what_is_typed(page, table):
    page.goto(str(table.base_url))
    page.fill("#token", f"“{TOKEN}”")
    page.keyboard.press("Enter")
    expect(page.locator("#hint")).to_contain_text("not this server's token")
    page.fill("#token", TOKEN)
    page.keyboard.press("Enter")
    for size, answer in (("0.5", "small"), ("6.5", ODD_NAME)):
        page.get_by_label("size").fill(size)
        expect(page.locator("#answer")).to_have_text(answer)
    assert page.locator("img[src]").count() == 0


@pytest.mark.slow
def test_after_a_restart_with_a_new_token_the_page_asks_again_and_keeps_the_form(page, table_run):
    with serving(table_run, NNLAB_TOKEN=TOKEN) as first:
        page.goto(str(first.base_url))
        page.fill("#token", TOKEN)
        page.keyboard.press("Enter")
        page.get_by_label("size").fill("0.5")
        expect(page.locator("#answer")).to_have_text("small")
    with serving(table_run, "--port", str(first.base_url.port), NNLAB_TOKEN=f"new-{TOKEN}"):
        page.get_by_label("size").fill("6.5")
        expect(page.locator("#hint")).to_contain_text("not this server's token")
        page.fill("#token", f"new-{TOKEN}")
        page.keyboard.press("Enter")
        expect(page.locator("#answer")).to_have_text(ODD_NAME)
        expect(page.get_by_label("size")).to_have_value("6.5")


@pytest.mark.slow
def test_a_pasted_history_gets_predicts_forecast_as_a_table_and_a_chart_of_each_series(page):
    days, random = np.arange(200), np.random.default_rng(0)
    rows = [
        f"{np.datetime64('2024-01-01') + day},{shop},{level + 300 * (day % 7) + 100 * random.normal():.2f}"
        for shop, level in ((ODD_NAME, 1000), ("north", 9000))
        for day in days
    ]
    Path("sales.csv").write_text("\n".join(["day,shop,sales", *rows]))
    nnlab("init", "sales.csv", "--target", "sales", "--forecast", 3, "--group", "shop")
    nnlab("train", "sales.yaml", "train.folds=1", "train.epochs=5", "--out", "run")
    lines = nnlab("predict", "run", "sales.csv", "--json").lines
    with serving(Path("run")) as client:
        page.goto(str(client.base_url))
        page.get_by_label("Or rows from a spreadsheet").fill(Path("sales.csv").read_text().replace(",", "\t"))
        # The intervals are hundreds wide, so the amounts are whole numbers.
        expect(page.locator("#lines td:nth-child(2)")).to_have_text([f"{line['prediction']:,.0f}" for line in lines])
    expect(page.locator("#charts figcaption")).to_have_text([f"After {ODD_NAME} 2024-07-18", "After north 2024-07-18"])
    assert page.locator("img").count() == 0
    drawn = page.locator("#charts figure").last.locator("polyline")
    expect(drawn.first).to_be_visible()
    history, forecast, low, high = drawn.evaluate_all("all => all.map(line => [...line.points].map(point => point.y))")
    heights = [float(row.split(",")[2]) for row in rows[-len(history) :]]
    heights += [line[key] for key in ("prediction", "low", "high") for line in lines[3:]]
    assert np.corrcoef(heights, history + forecast + low + high)[0, 1] == pytest.approx(-1, abs=1e-4)


@pytest.mark.slow
def test_a_typed_text_gets_its_answer_and_the_words_behind_it(page):
    words = {"superb": "good", "dreadful": "bad"}
    rows = [
        f"we saw a {word} film on day {day} of the trip,{mood}" for day in range(60) for word, mood in words.items()
    ]
    Path("reviews.csv").write_text("\n".join(["review,mood", *rows]))
    nnlab("init", "reviews.csv", "--target", "mood")
    nnlab("train", "reviews.yaml", "train.folds=1", "--out", "run")
    with serving(Path("run")) as client:
        page.goto(str(client.base_url))
        for word, mood in words.items():
            page.get_by_label("review").fill(f"A {word} film")
            expect(page.locator("#answer")).to_have_text(mood)
            expect(page.locator("#reasons")).to_contain_text(word)


def test_many_clients_get_their_own_answers_in_flat_memory(everything, digits):
    images, server = list(map(png, sample()[0][::32])), psutil.Process(digits.pid)

    def ask(image, times):
        with httpx.Client(base_url=digits.base_url, trust_env=False, timeout=60) as client:
            return {client.post("/predict", files={"file": image}).raise_for_status().text for _ in range(times)}

    with ThreadPoolExecutor(32) as pool:
        first = list(pool.map(ask, images, [10] * 32))
        before = server.memory_info().rss
        assert list(pool.map(ask, images, [100] * 32)) == first
    assert len(set.union(*first)) == 32
    assert server.memory_info().rss - before < 10_000_000
