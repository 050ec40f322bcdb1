"""Writes a small detector and its data into a folder, with all that Ultralytics would otherwise download."""

import os
import shutil
import sys
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from ultralytics import YOLO, settings
from ultralytics.utils import USER_CONFIG_DIR

os.chdir(sys.argv[1])
settings.update(weights_dir=os.getcwd(), runs_dir=os.getcwd(), sync=False)
shutil.copy(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), USER_CONFIG_DIR / "Arial.ttf")
Path("small.yaml").write_text("""
nc: 2
backbone: [[-1, 1, Conv, [64, 3, 2]], [-1, 1, Conv, [16, 3, 2]], [-1, 1, Conv, [16, 3, 2]]]
head: [[[2], 1, Detect, [nc]]]
""")
YOLO("small.yaml").save("yolo26n.pt")  # It tries mixed precision on a model of this name.

for name, most in (("sparse", 5), ("crowded", 3000)):
    Path(name, "images").mkdir(parents=True)
    Path(name, "labels").mkdir()
    Path(name + ".yaml").write_text(f"{{path: {Path(name).resolve()}, train: images, val: images, nc: 2}}")
    for i in range(400):
        cv2.imwrite(f"{name}/images/{i}.png", np.zeros((48 + i % 3 * 16, 64, 3), np.uint8))
        boxes = range(most if i == 333 else i % 5)
        Path(name, f"labels/{i}.txt").write_text("".join(f"0 {0.2 + box / 10000} 0.5 0.2 0.2\n" for box in boxes))
