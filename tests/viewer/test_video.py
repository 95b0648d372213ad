"""Videos, read back by other decoders."""

import sys

import imageio_ffmpeg
import numpy as np
from PIL import Image, ImageSequence

import mjquad
from mjquad.cli import main


def patch_of(pixels, channel):
    """Pixels that are mostly red (0) or mostly blue (2)."""
    return int((pixels[..., channel].astype(int) - pixels[..., 2 - channel] > 130).sum())


def test_a_comparison_is_side_by_side(tmp_path):
    path = tmp_path / "both.mp4"
    assert main(["viewer", "controller=pid,swing_pid", "seek=20", "until=20.2", "size=480,270", f"video={path}"]) == 0
    about, *frames = imageio_ffmpeg.read_frames(str(path))
    assert (about["size"], about["fps"], len(frames)) == ((480, 270), 25, 6 + 25)  # the last stays for a second
    scene = np.frombuffer(frames[0], np.uint8).reshape(270, 480, 3)[30:180]
    left, right = scene[:, :240], scene[:, 240:]
    assert patch_of(left, 2) > 20 and patch_of(right, 2) == 0
    assert patch_of(right, 0) > 20 + patch_of(left, 0)


def test_a_saved_run_films_as_it_flew_and_nothing_is_overwritten_unasked(tmp_path, capsys):
    mjquad.run("hover", "pid", overrides={"duration": 0.4}).save(tmp_path / "run.npz")
    live, saved, common = tmp_path / "live.gif", tmp_path / "saved.gif", ["viewer", "speed=2", "size=320,180"]
    assert main([*common, "task=hover", "controller=pid", "duration=0.4", f"video={live}"]) == 0
    saved.write_text("mine")
    assert main([*common, f"run={tmp_path}", f"video={saved}"]) == 2
    assert "choose another video= or add overwrite=true" in capsys.readouterr().err and saved.read_text() == "mine"
    assert main([*common, f"run={tmp_path}", f"video={saved}", "overwrite=true"]) == 0
    assert saved.read_bytes() == live.read_bytes()
    with Image.open(saved) as gif:
        frames = [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(gif)]
        assert (len(frames), gif.info["duration"], gif.info["loop"]) == (6 + 25, 40, 0)
    assert patch_of(frames[0], 2) > 50 and (frames[0] != frames[5]).any()


def test_a_missing_extra_is_named(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    assert main(["viewer", f"video={tmp_path}/flight.mp4"]) == 2
    assert "[video]" in capsys.readouterr().err
