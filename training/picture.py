"""Draw the README's picture: four models' own plots of their samples, which may all be published.

python -m training.picture
"""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt

import zoo

PICTURE = Path(__file__).parents[1] / "docs" / "results.jpg"
TITLES = {
    "age-fast": "a public-domain portrait",
    "lung-segmenter": "the average of many films",
    "gait-embed": "a simulated walk",
    "expression-kasm": "a generated face",
}

if __name__ == "__main__":
    plots = []
    for name in TITLES:
        model = zoo.load(name)
        with tempfile.TemporaryDirectory() as folder:
            sample, file = model.sample()[1], Path(folder, "plot.png")
            model.plot(sample, model.predict([sample])[0], file)
            plots.append(plt.imread(file))
    widths = [plot.shape[1] / plot.shape[0] for plot in plots]
    figure, axes = plt.subplots(
        1, len(plots), figsize=(2.6 * sum(widths), 3.3), width_ratios=widths, layout="constrained"
    )
    for axis, plot, (name, title) in zip(axes, plots, TITLES.items(), strict=True):
        axis.imshow(plot)
        axis.set_title(f"{name}\n{title}", fontsize=10)
        axis.set_axis_off()
    figure.savefig(PICTURE, dpi=120)
