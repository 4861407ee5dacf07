import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from made_data import save, texture, write
from PIL import Image, ImageOps

from tfdefect.core import images
from tfdefect.core.errors import TfdefectError

GREY = texture(0)
COLOUR = np.dstack([texture(1), texture(2), texture(3)])
LOSSLESS = [
    ("a.png", {}),
    ("a.bmp", {}),
    ("a.tif", {}),
    ("a.tif", {"compression": "tiff_lzw"}),
    ("a.tif", {"compression": "tiff_adobe_deflate"}),
    ("a.tif", {"compression": "packbits"}),
    ("a.webp", {"lossless": True}),
]


@pytest.mark.parametrize(("name", "settings"), LOSSLESS)
def test_every_container_gives_the_same_pixels(tmp_path, name, settings):
    opaque = np.full_like(GREY, 255)
    for stored, expected in [(GREY, GREY), (COLOUR, COLOUR), (np.dstack([GREY] * 3), GREY)]:
        pixels = images.read_image(save(tmp_path / "钢板 é" / name, stored, **settings))
        assert np.array_equal(pixels, np.atleast_3d(expected))
        assert images.digest(pixels) == images.digest(stored)
    assert np.array_equal(images.read_image(save(tmp_path / name, np.dstack([COLOUR, opaque]), **settings)), COLOUR)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("shallow", [GREY, COLOUR], ids=["grey", "colour"])
def test_deep_images_keep_their_values(tmp_path, name, shallow):
    deep = np.atleast_3d(shallow.astype(np.uint16) * 16 + 3)
    images.write_image(tmp_path / name, deep)
    pixels = images.read_image(tmp_path / name)
    assert pixels.dtype == np.uint16 and np.array_equal(pixels, deep)
    assert images.bit_depth(pixels) == 12
    assert np.array_equal(images.to_display(pixels), images.to_display(shallow))


def test_unusual_tiffs(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.moveaxis(COLOUR, 2, 0), photometric="rgb", planarconfig="separate")
    assert np.array_equal(images.read_image(path), COLOUR)
    tifffile.imwrite(path, GREY.astype(">u2") * 9, byteorder=">", tile=(16, 16))
    assert np.array_equal(images.read_image(path)[..., 0], GREY.astype(int) * 9)
    tifffile.imwrite(path, GREY, photometric="miniswhite")
    assert np.array_equal(images.read_image(path)[..., 0], 255 - GREY)
    for pixels, cause in [(np.stack([GREY] * 5), "several images"), (GREY * 1j, "unusual way")]:
        tifffile.imwrite(path, pixels)
        with pytest.raises(TfdefectError, match=cause):
            images.read_image(path)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_applied(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    for stored in GREY, COLOUR:
        expected = np.atleast_3d(ImageOps.exif_transpose(Image.open(save(tmp_path / "b.png", stored, exif=exif))))
        for name, settings in [LOSSLESS[0], *LOSSLESS[2:4]]:
            assert np.array_equal(images.read_image(save(tmp_path / name, stored, exif=exif, **settings)), expected)
        assert images.read_image(save(tmp_path / "a.jpg", stored, exif=exif)).shape == expected.shape


@pytest.mark.parametrize(("name", "settings"), [*LOSSLESS, ("a.jpg", {}), ("a.jpg", {"progressive": True})])
def test_truncated_files_are_errors_and_nothing_else_is_said(tmp_path, capfd, name, settings):
    path = save(tmp_path / name, GREY, **settings)
    whole = path.read_bytes()
    for length in 0, 5, 40, len(whole) // 2, len(whole) * 9 // 10:
        path.write_bytes(whole[:length])
        with pytest.raises(TfdefectError, match=name):
            images.read_image(path)
    assert capfd.readouterr().err == ""


def test_damage_inside_a_compressed_tiff_is_an_error(tmp_path):
    path = save(tmp_path / "a.tif", GREY, compression="tiff_lzw")
    content = path.read_bytes()
    path.write_bytes(content[:300] + b"\xff" * 900 + content[1200:])
    with pytest.raises(TfdefectError, match="cannot be read"):
        images.read_image(path)


def test_absurd_dimensions_are_refused_from_the_header(tmp_path):
    content = bytearray(cv2.imencode(".png", GREY)[1])
    content[16:24] = struct.pack(">II", 200_000, 200_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(TfdefectError, match="200000×200000"):
        images.read_image(tmp_path / "a.png")


def test_finding_skips_litter_runs_and_loops(tmp_path):
    for name in ["b/A.JPG", "b/._A.JPG", "Thumbs.db", "__MACOSX/a.png", "run/tfdefect.json", "run/plot.png", "c.png"]:
        write(tmp_path / name, "")
    (tmp_path / "b/loop").symlink_to(tmp_path)
    found = images.find_images([tmp_path, tmp_path / "c.png", tmp_path / "absent.png"])
    assert [path.name for path in found] == ["c.png", "A.JPG", "absent.png"]
