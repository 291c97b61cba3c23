"""Figures with controls. tests/site/test_moving.py moves them in a browser."""

import base64
import io

import numpy as np
import pytest
from bs4 import BeautifulSoup
from matplotlib.colors import to_rgb
from PIL import Image

from rkcnn_nb import plots
from rkcnn_nb.controls import explore


def render_page(draw, alt="A figure.", **options):
    return BeautifulSoup(explore(draw, alt=alt, **options).html, "html.parser")


def draw_caption(ax, **setting):
    ax.set_axis_off()
    return " ".join(map(str, setting.values()))


def test_explore_shows_start_frame_with_matching_inputs():
    page = render_page(
        draw_caption, k=np.array([1, 5]), kind=iter("ab"), start={"k": 5, "kind": "a"}
    )
    assert [item.text for item in page("figcaption")] == ["1 a", "1 b", "5 a", "5 b"]
    assert [item.text for item in page.select("figure:not([hidden])")] == ["5 a"]
    assert all(item["hidden"] for item in page.select("[hidden]")), (
        "JupyterLab needs it"
    )
    assert page.select_one("[type=range]")["aria-valuetext"] == "5"
    assert page.select_one("[checked]").parent.text.strip() == "a"


def test_explore_with_unlisted_start_shows_first_frame():
    page = render_page(draw_caption, k=[1, 2], start={"k": 7})
    assert [item.text for item in page.select("figure:not([hidden])")] == ["1"]


def test_explore_preserves_pale_colors():
    tints = 1 - 0.22 * (1 - np.array([[to_rgb(item) for item in plots.PALETTE]]))

    def draw(ax, k):
        ax.figure.add_axes((0, 0, 1, 1)).imshow(tints, aspect="auto")

    data_url = render_page(draw, k=[1]).img["src"]
    image = Image.open(io.BytesIO(base64.b64decode(data_url.split(",")[1])))
    stripes = image.convert("RGB").resize((tints.shape[1], 1), Image.Resampling.NEAREST)
    assert np.abs(np.asarray(stripes) - 255 * tints).max() <= 9


def test_explore_escapes_html():
    text = "\"'><u>a & b</u>"
    page = render_page(draw_caption, alt=text, **{text: [text]})
    assert not page("u")
    assert page.figcaption.text == text
    assert page.img["alt"] == f"{text} ({text} = {text})"
    assert page.input["name"] == text


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({}, ValueError, "list of values"),
        ({"k": []}, ValueError, "list of values"),
        ({"k": 5}, TypeError, "k must be a list"),
        ({"metric": "cosine"}, TypeError, "metric must be a list"),
        ({"k": [1], "start": {"j": 1}}, ValueError, "'j', which is not a control"),
        ({"a": range(20), "b": range(20)}, ValueError, "more than 200 frames"),
        ({"k": range(10**12)}, ValueError, "more than 200 frames"),
    ],
)
def test_explore_with_invalid_controls_raises_before_drawing(options, error, cause):
    with pytest.raises(error, match=cause):
        explore(lambda ax, **_: pytest.fail("it drew"), alt="A figure.", **options)


def test_explore_with_non_string_caption_raises():
    with pytest.raises(TypeError, match="caption or None, not a list"):
        explore(lambda ax, k: ax.plot([k]), alt="A figure.", k=[1])
