import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from made_data import save, texture, write
from PIL import Image, ImageOps

from tfdefect.core import heights, images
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
    ("a.pnm", {}),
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


@pytest.mark.parametrize("seed", range(12))
def test_a_colour_bmp_of_any_size_and_row_order_is_read_whole_or_refused(tmp_path, seed):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(0, 256, (*rng.integers(1, 500, 2), 3), np.uint8)
    content = bytearray((path := save(tmp_path / "a.bmp", pixels)).read_bytes())
    if seed % 2:
        struct.pack_into("<i", content, 22, -len(pixels))
    assert np.array_equal(images.read_image_bytes(bytes(content)), pixels[:: -1 if seed % 2 else 1])
    path.write_bytes(content[:-4])
    with pytest.raises(TfdefectError, match="truncated"):
        images.read_image(path)
    struct.pack_into("<i", content, 10, 50)
    with pytest.raises(TfdefectError, match="within its header"):
        images.read_image_bytes(bytes(content))


def test_one_coloured_pixel_makes_an_image_colour(tmp_path):
    for place in (0, 0, 1), (299, 399, 2), (150, 7, 0):
        pixels = np.full((300, 400, 3), 90, np.uint8)
        pixels[place] += 1
        assert np.array_equal(images.read_image(save(tmp_path / "a.png", pixels)), pixels)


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


def test_images_of_other_kinds_are_found_and_refused(tmp_path):
    save(tmp_path / "a.gif", GREY)
    for name in "b.HEIC", "c.jp2", "d.raw", "e.avif", "f.NEF", "a.xml", "notes.txt", "labels.json":
        write(tmp_path / name, "something")
    found = images.find_images([tmp_path])
    assert [path.stem for path in found] == list("abcdef") and found[0].suffix == ".gif"
    for path in found:
        with pytest.raises(TfdefectError, match="it is not a PNG"):
            images.read_image(path)


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("pixels", [GREY, COLOUR], ids=["grey", "colour"])
def test_a_jpeg_that_is_cut_and_closed_is_an_error(tmp_path, pixels, progressive):
    whole = save(tmp_path / "a.jpg", pixels.repeat(4, 0).repeat(4, 1), progressive=progressive).read_bytes()
    assert np.array_equal(images.read_image_bytes(whole), np.atleast_3d(Image.open(tmp_path / "a.jpg")))
    for damaged in whole[: len(whole) // 5] + b"\xff\xd9", whole[:-40] + b"\xff\xd9":
        with pytest.raises(TfdefectError, match="frame 7 cannot be read"):
            images.read_image_bytes(damaged, "frame 7")


def png(width, height, depth, kind, rows):
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", width, height, depth, kind, 0, 0, 0)]
    chunks += [b"PLTE" + bytes(range(6))] * (kind == 3) + [b"IDAT" + zlib.compress(rows), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks
    )


@pytest.mark.parametrize("kind", [0, 3])
def test_a_png_with_rows_missing_is_an_error(kind):
    assert images.read_image_bytes(png(4, 3, 8, kind, b"\0\1\1\1\1" * 3)).shape[:2] == (3, 4)
    with pytest.raises(TfdefectError, match="cannot be read"):
        images.read_image_bytes(png(4, 9, 8, kind, b"\0\1\1\1\1" * 3))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory as Linux gives it")
def test_a_tiny_png_that_claims_gigabytes_does_not_take_them(tmp_path):
    (tmp_path / "a.png").write_bytes(png(32768, 32768, 16, 6, bytes(500)))
    script = """import atexit, sys
from tfdefect.core.images import read_image
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
read_image(sys.argv[1])"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "a.png"], capture_output=True, text=True)
    assert "a.png cannot be read" in done.stderr and int(done.stdout) < 300_000


@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "packbits", "jpeg"])
def test_a_tiff_with_a_short_or_missing_strip_is_an_error(tmp_path, compression):
    for share in 0, 0.8:
        tifffile.imwrite(tmp_path / "a.tif", GREY, compression=compression, rowsperstrip=16)
        assert images.read_image(tmp_path / "a.tif").shape == (*GREY.shape, 1)
        with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
            first, second, third = tiff.pages.first.databytecounts
            tiff.pages.first.tags["StripByteCounts"].overwrite((first, int(second * share), third))
        with pytest.raises(TfdefectError, match="cannot be read"):
            images.read_image(tmp_path / "a.tif")


@pytest.mark.parametrize("compression", ["lzw", "zlib", "zstd"])
def test_deep_tiffs_in_every_arrangement(tmp_path, compression):
    path, deep = tmp_path / "a.tif", COLOUR.astype(np.uint16) * 200
    tifffile.imwrite(path, np.moveaxis(deep, 2, 0), photometric="rgb", planarconfig="separate", compression=compression)
    assert np.array_equal(images.read_image(path), deep)
    tifffile.imwrite(path, 65535 - deep[..., 0], photometric="miniswhite", compression=compression)
    assert np.array_equal(images.read_image(path), deep[..., :1])


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_packed_tiffs(tmp_path, bits):
    deep = GREY.astype(np.uint16) << (bits - 8)
    packed = np.packbits(np.unpackbits(deep.astype(">u2").view(np.uint8)).reshape(-1, 16)[:, -bits:])
    for photometric, expected in ("minisblack", deep), ("miniswhite", 2**bits - 1 - deep):
        tifffile.imwrite(tmp_path / "a.tif", packed.reshape(len(GREY), -1), photometric=photometric, metadata=None)
        with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
            tiff.pages.first.tags["ImageWidth"].overwrite(GREY.shape[1])
            tiff.pages.first.tags["BitsPerSample"].overwrite(bits)
        assert np.array_equal(images.read_image(tmp_path / "a.tif")[..., 0], expected)


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        ("1", "group4"),
        ("1", "raw"),
        ("P", "tiff_lzw"),
        ("CMYK", "raw"),
        ("YCbCr", "raw"),
        ("RGB", "jpeg"),
        ("YCbCr", "jpeg"),
    ],
)
def test_tiffs_in_other_colours(tmp_path, mode, compression):
    path = save(tmp_path / "a.tif", Image.fromarray(COLOUR).convert(mode), compression=compression)
    source = Image.open(path) if compression == "jpeg" else Image.fromarray(COLOUR).convert(mode)
    assert np.abs(images.read_image(path) - np.asarray(source.convert("RGB"), int)).max() <= 3


def test_previews_are_passed_over_and_second_pages_refused(tmp_path):
    def pages(*arrays, reduced=None):
        with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
            for at, pixels in enumerate(arrays):
                tiff.write(pixels, subfiletype=int(at == reduced), metadata=None)
        return tmp_path / "a.tif"

    assert np.array_equal(images.read_image(pages(GREY[::2, ::2], GREY, reduced=0))[..., 0], GREY)
    assert np.array_equal(images.read_image(pages(GREY, GREY[::4, ::4]))[..., 0], GREY)
    for second in GREY[:30], GREY[:6], GREY[::2, ::2]:
        with pytest.raises(TfdefectError, match="several images"):
            images.read_image(pages(GREY, second))
    content = pages(GREY, GREY).read_bytes()
    with pytest.raises(TfdefectError, match="truncated"):
        images.read_image_bytes(content[: tifffile.TiffFile(tmp_path / "a.tif").pages[1].offset])
    save(tmp_path / "a.png", GREY, save_all=True, append_images=[Image.fromarray(255 - GREY)])
    with pytest.raises(TfdefectError, match="several images"):
        images.read_image(tmp_path / "a.png")


def test_pnm_keeps_its_values():
    deep = (GREY.astype(int) * 16).astype(">u2")
    binary = b"P5\n# camera 2\n64 48\n4095\n" + deep.tobytes()
    assert np.array_equal(images.read_image_bytes(binary)[..., 0], deep)
    assert images.read_image_bytes(b"P2\n2 2\n255\n0 9\n200 255\n").ravel().tolist() == [0, 9, 200, 255]
    assert images.read_image_bytes(b"P1\n2 1\n0 1\n").ravel().tolist() == [255, 0]
    with pytest.raises(TfdefectError, match="several images"):
        images.read_image_bytes(binary * 2)


def test_height_maps_keep_their_holes_and_share_one_scale(tmp_path):
    surface = np.array([[-1.0, 0.0, 3.0], [np.nan, -3.4e38, -9999]])
    tifffile.imwrite(tmp_path / "a.tif", surface, extratags=[(42113, "s", 0, "-9999")], photometric="minisblack")
    pixels = images.read_image(tmp_path / "a.tif")
    assert pixels.dtype == np.float32 and np.isnan(pixels[1]).all() and heights.span(pixels) == (-1, 3)
    assert heights.height_range([(-1, 2), None, (0, 3)]) == (-2, 4) and heights.height_range([None]) is None
    assert heights.to_levels(pixels, (-1, 1))[..., 0].tolist() == [[1, 32768, 65535], [0, 0, 0]]
    assert images.to_display(pixels)[..., 0].tolist() == [[0, 64, 255], [0, 0, 0]]


def test_frames_and_bands_that_share_a_tiff_page_are_refused(tmp_path):
    path, two = tmp_path / "a.tif", np.stack([GREY, 255 - GREY])
    planes = {"photometric": "minisblack", "planarconfig": "separate"}
    for settings in {"imagej": True, "truncate": True}, {"truncate": True}, planes:
        tifffile.imwrite(path, two, **settings)
        with pytest.raises(TfdefectError, match="several images"):
            images.read_image(path)
    for pixels, settings in (GREY, {"imagej": True}), (two, {**planes, "extrasamples": ["unassalpha"]}):
        tifffile.imwrite(path, pixels, **settings)
        assert np.array_equal(images.read_image(path)[..., 0], GREY)


def test_a_jpeg_with_a_second_frame_is_refused_and_one_with_a_preview_is_not(tmp_path):
    def with_second(pixels):
        return save(tmp_path / "a.jpg", COLOUR, format="MPO", save_all=True, append_images=[Image.fromarray(pixels)])

    single = save(tmp_path / "b.jpg", COLOUR).read_bytes()
    for content in single * 2, with_second(255 - COLOUR).read_bytes():
        with pytest.raises(TfdefectError, match="several images"):
            images.read_image_bytes(content)
    for content in with_second(COLOUR[::2, ::2]).read_bytes(), single + b"\xff\xd8\xff\xe0 video":
        assert np.array_equal(images.read_image_bytes(content), images.read_image_bytes(single))


def test_a_plain_pgm_needs_no_last_line_end(capfd):
    assert images.read_image_bytes(b"P2\n2 2\n255\n0 9 200 255").ravel().tolist() == [0, 9, 200, 255]
    with pytest.raises(TfdefectError, match="truncated"):
        images.read_image_bytes(b"P2\n2 2\n255\n0 9 200")
    assert not capfd.readouterr().err


def test_images_without_a_suffix_are_found(tmp_path):
    found = [save(tmp_path / "frame", GREY, format="PNG"), save(tmp_path / "frame.0001", GREY, format="BMP")]
    write(tmp_path / "README", "BMW door panels")
    assert images.find_images([tmp_path]) == found
