"""One visit in headless Chromium, as page loads are costly."""

import re
import shutil
from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright

from cloud.store import StoreWriter
from protocol.messages import Loss
from tests.cloud.web.sites import ODD_NAME, TOKEN, lumas, render, served, walk
from tests.streams import store_messages

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
PATIENCE_MS = 60_000

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    """`gate` has stored video. The other has none, a gap and a doubtful clock."""
    folder = store_messages(tmp_path_factory.mktemp("store"), walk())
    render(folder)
    hello, *chunks, end = walk(ODD_NAME)
    hello, loss = replace(hello, started_us=0), Loss(hello.recording, 1 << 48, 30, 60, "spool_full")
    with StoreWriter(folder) as writer:
        writer.add(hello, [hello, *chunks[:10], *chunks[20:], loss, end])
    with served(folder, token=TOKEN) as api, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(base_url=api.url)
        page.set_default_timeout(PATIENCE_MS)
        page.faults = []
        page.on("pageerror", lambda error: page.faults.append(error))
        page.on("console", lambda said: "Security Policy" in said.text and page.faults.append(said))
        page.on("request", lambda r: r.url.startswith((api.url, "data:")) or page.faults.append(r))
        page.goto("/")
        for token, answer in ("not the token", "not accepted"), (TOKEN, re.compile("^$")):
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
            expect(page.locator("#sign-in [role=alert]")).to_contain_text(answer)
        yield page


@pytest.fixture
def page(visit):
    visit.get_by_role("link", name="Live").click()
    yield visit
    assert not visit.faults


def test_names_stay_text_and_a_phone_needs_no_sideways_scroll(page):
    page.set_viewport_size({"width": 360, "height": 740})
    expect(page.locator("#grid strong")).to_have_text([ODD_NAME, "gate"])
    expect(page.locator("#grid .box").first).to_have_text("car 0.50")
    for name, part in ("Live", ".stamp"), ("Playback", "#boxes .box"), ("Search", "#results img"):
        page.get_by_role("link", name=name).click()
        expect(page.locator(part).first).to_be_visible()
        assert page.evaluate("() => document.documentElement.scrollWidth") == 360
        assert page.locator("img[src=x]").count() == 0
    page.set_viewport_size({"width": 1000, "height": 740})


def test_a_stored_clip_plays_and_seeks_with_its_boxes(page):
    page.locator("#grid a", has_text="gate").click()
    expect(page.locator("#position")).to_contain_text("frame 0")
    page.keyboard.press("Space")
    expect(page.locator("#position")).to_contain_text(re.compile(r"frame ([3-9]|\d\d)"))
    page.keyboard.press("Space")
    video = page.locator("video:visible")
    assert video.evaluate("v => v.getVideoPlaybackQuality().totalVideoFrames") > 0
    track = page.locator("#track").bounding_box()
    page.locator("#track").click(position={"x": track["width"] * 65.5 / 130, "y": 9})
    expect(page.locator("#position")).to_contain_text("frame 65")
    expect(video).to_have_js_property("seeking", False)
    assert video.evaluate("v => v.currentTime") == pytest.approx(6.55, abs=0.05)
    page.keyboard.press(".")
    expect(page.locator("#position")).to_contain_text("frame 66")
    box, film = page.locator("#boxes .box").bounding_box(), video.bounding_box()
    assert (box["x"] - film["x"]) / film["width"] * 64 == pytest.approx(26, abs=0.2)
    assert (box["y"] - film["y"]) / film["height"] * 48 == pytest.approx(5, abs=0.2)
    page.keyboard.press("b")
    expect(page.locator("#boxes")).to_be_hidden()
    page.keyboard.press("b")


def test_video_made_on_demand_plays_across_a_marked_gap(page):
    page.locator("#grid a", has_text="café").click()
    expect(page.locator("#remarks")).to_contain_text("given up by a full spool (3.0 s, 30 frames)")
    expect(page.locator("#remarks")).to_contain_text("Doubtful clock")
    expect(page.locator("#lanes .gap")).to_be_visible()
    expect(page.locator("#position")).to_contain_text("frame 0")
    for _ in range(5):
        page.keyboard.press("ArrowRight")
    page.get_by_role("button", name="Play", exact=True).click()
    expect(page.locator("#position")).to_contain_text(re.compile(r"frame ([6-9]\d|1\d\d)"))


def test_a_search_leads_to_a_frame_its_comparison_and_its_clip(page):
    page.get_by_role("link", name="Search").click()
    page.locator("#filters [name=label]").select_option("car")
    page.locator("#filters [name=camera]").select_option("gate")
    page.get_by_role("button", name="Search").click()
    expect(page.locator("#found")).to_contain_text("13 detections")
    page.locator("#results a").first.click()
    expect(page.locator("#position")).to_contain_text("frame 120")
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("#omp-note")).to_be_visible()
    for side in "left", "right":
        expect(page.locator(f"#{side}-picture")).to_have_js_property("naturalWidth", 64)
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#left-picture")).to_have_css("clip-path", "inset(0px 51% 0px 0px)")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Download").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save MP4").click()
    assert download.value.suggested_filename == "gate-20250615T150640Z.mp4"
    assert len(lumas(download.value.path().read_bytes())) == 130


def test_the_api_docs_need_no_internet_and_no_second_sign_in(page):
    page.get_by_role("link", name="API").click()
    expect(page.get_by_text("/api/detections").first).to_be_visible()
    page.go_back()
