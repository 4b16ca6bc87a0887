"""The replay in Chromium, judged by its pixels. It sits in a long page, as in a report."""

import io
from base64 import b64decode
from dataclasses import replace

import numpy as np
import pytest
from browser import PHONE, opened, touch
from made_up_results import lattice_replay

from jaxbeam.export import Post, viewer_assets, viewer_element
from jaxbeam.physics import HeightMap

Image = pytest.importorskip("PIL.Image")

FRAMES = 5


def long_page(folder, replay, above=0):
    path = folder / "page.html"
    path.write_text(
        '<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f'<body style="margin:0"><div style="height:{above}px"></div>{viewer_element(replay)}'
        f'<div style="height:900px"></div>{viewer_assets()}',
        "utf-8",
    )
    return path


def pulled(**changes):
    """Every beam in tension, so that the model is all that is orange."""
    replay = lattice_replay(frames=FRAMES, speed=50, hot=False)
    return replace(replay, beam_force=np.ones_like(replay.beam_force), **changes)


def picture(page):
    page.wait_for_function("document.querySelector('output').value")
    url = page.evaluate("""async () => {
        await new Promise(requestAnimationFrame);
        return document.querySelector(".replay-picture").toDataURL();
    }""")
    pixels = np.array(Image.open(io.BytesIO(b64decode(url.split(",")[1]))).convert("RGB"), int)
    pixels[-110:, :100] = pixels[0, 0]  # the axes, of which x is nearly orange
    return pixels


def orange(pixels):
    red, green, blue = pixels.transpose(2, 0, 1)
    return (red > green + 40) & (green > blue + 15)


def bounds(pixels):
    """Left, top, right and bottom of the model."""
    rows, columns = np.nonzero(orange(pixels))
    return np.array([columns.min(), rows.min(), columns.max(), rows.max()])


def test_a_replay_that_was_never_in_view_prints_a_light_still(browser, tmp_path):
    pdfium = pytest.importorskip("pypdfium2")
    with opened(browser, long_page(tmp_path, pulled(), above=2000), color_scheme="dark") as page:
        sheets = [np.array(sheet.render().to_pil(), int) for sheet in pdfium.PdfDocument(page.pdf())]
    assert max(orange(sheet).sum() for sheet in sheets) > 2000
    assert min(sheet.mean() for sheet in sheets) > 230


def test_fingers_name_zoom_orbit_and_scroll(browser, tmp_path):
    with opened(browser, long_page(tmp_path, pulled()), PHONE) as page:
        home = picture(page)
        rows, columns = np.nonzero(orange(home))
        page.touchscreen.tap(int(columns.min()) - 5, int(rows[columns.argmin()]))
        assert page.wait_for_selector(".replay-node").inner_text().startswith("n")
        touch(page, ((195, 150), (195, 180)), ((195, 270), (195, 240)))
        small = picture(page)
        assert np.ptp(bounds(small)[::2]) == pytest.approx(np.ptp(bounds(home)[::2]) / 2, rel=0.05)
        touch(page, ((100, 200), (200, 200)))
        turned = picture(page)
        assert (turned != small).any() and page.evaluate("[scrollY, visualViewport.scale]") == [0, 1]
        touch(page, ((195, 300), (198, 150)))
        page.wait_for_function("scrollY > 100")
        assert (picture(page) == turned).all()


def test_keys_step_orbit_zoom_and_play_under_a_focus_outline(browser, tmp_path):
    with opened(browser, long_page(tmp_path, pulled())) as page:
        home = picture(page)
        page.keyboard.press("Tab")
        assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
        for there, back in [("Shift+ArrowLeft", "d"), ("ArrowUp", "s"), ("+", "0"), ("ArrowRight", "Home")]:
            page.keyboard.press(there)
            assert (picture(page) != home).any(axis=2).mean() > 0.01
            page.keyboard.press(back)
            assert (picture(page) != home).any(axis=2).mean() < 0.001
        page.emulate_media(color_scheme="dark")
        picture(page)
        assert home.mean() > 230 and picture(page).mean() < 50
        page.keyboard.press("Space")
        page.wait_for_function("parseFloat(document.querySelector('output').value) > 0")


def test_a_model_that_travels_and_heaves_is_whole_and_large_in_every_frame(browser, tmp_path):
    replay = pulled()
    replay.positions[..., 2] += np.c_[[0, 0.15, 0, -0.15, 0]]
    with opened(browser, long_page(tmp_path, replay)) as page:
        height = len(picture(page))
        for _ in range(FRAMES):
            _, top, _, bottom = bounds(picture(page))
            assert top > 20 and bottom < height - 20 and bottom - top > height / 3
            page.press(".replay-picture", "ArrowRight")


def test_beams_and_triangles_go_when_they_break(browser, tmp_path):
    whole = pulled(ground=False)
    replay = replace(whole, beam_breaks=np.full(len(whole.beams), 1.0), triangle_breaks=np.full(4, 1.0))
    with opened(browser, long_page(tmp_path, replay)) as page:
        picture(page)
        page.press(".replay-picture", "ArrowRight")
        assert orange(picture(page)).sum() > 2000 and not page.inner_text(".replay-broken")
        page.press(".replay-picture", "ArrowRight")
        broken = picture(page)
        assert not orange(broken).any()
        assert page.inner_text(".replay-broken") == f"{len(whole.beams)} beams broken"
        page.uncheck("[name=surfaces]")
        assert (picture(page) == broken).all()


def test_a_slope_a_height_map_and_a_post_are_each_drawn(browser, tmp_path):
    hills = HeightMap(0.1 * np.sin(np.c_[:40] + np.r_[:40]), np.array([-4, -4]), 5 * np.eye(2))
    post = Post(np.array([0]), np.full(FRAMES, 0.2))
    with opened(browser, long_page(tmp_path, pulled())) as page:
        level = picture(page)
        for ground in ({"slope": np.array([0.2, 0])}, {"height_map": hills}, {"posts": [post]}):
            page.goto(long_page(tmp_path, pulled(**ground)).as_uri())
            assert (picture(page) != level).any(axis=2).mean() > 0.01
