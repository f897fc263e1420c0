"""From a folder of pictures, one subfolder per class, to a saved model that predicts from paths.

The pictures are drawn here. For real photos, start from pretrained weights:
`network=zoo.resnet18(weights="timm/resnet18.a1_in1k")`.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image, ImageDraw

import slopewise as sw

generator = np.random.default_rng(0)
for number in range(400):
    side, shape = int(generator.integers(20, 28)), ("ellipse", "rectangle")[number % 2]
    picture = Image.fromarray(generator.integers(0, 90, (side, side, 3), np.uint8))
    corners = [*generator.integers(1, 7, 2), *generator.integers(side - 7, side - 1, 2)]
    getattr(ImageDraw.Draw(picture), shape)(list(map(int, corners)), tuple(generator.integers(140, 256, 3).tolist()))
    (folder := Path("shapes", "test" if number < 100 else "train", shape)).mkdir(parents=True, exist_ok=True)
    picture.save(folder / f"{number}.jpg")

sw.NetworkClassifier(epochs=6, random_state=0).fit(*sw.read_images("shapes/train")).save("shapes.slopewise")

model, paths = sw.load("shapes.slopewise"), sorted(Path("shapes/test").glob("*/*.jpg"))
accuracy = model.score(paths, [path.parent.name for path in paths])
print(f"{accuracy:.0%} of {len(paths)} new pictures are right.")
figure, ax = plt.subplots(figsize=(9, 2), layout="constrained")
sw.plot.saliency(model, paths[::17], ax=ax)
figure.savefig("photos.png")
