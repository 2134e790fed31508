"""For each model, a data set just large enough to fine-tune on."""

from tests.support import face, film, loaded, write


def ages(folder):
    for seed in range(4):
        write(folder / ("0-10", "55+")[seed % 2] / f"{seed}.png", face(seed))


def films(folder):
    for seed in range(4):
        write(folder / ("not_tb", "tb")[seed % 2] / f"{seed}.png", film(seed, spots=seed % 2))


def masks(folder):
    for seed in range(3):
        (lungs,) = loaded("lung-segmenter").predict(write(folder / "films" / f"{seed}.png", film(seed)))
        write(folder / "masks" / f"{seed}.png", lungs.mask_png)


DATA = {"age-fast": ages, "tb-fast": films, "tb-ensemble": films, "lung-segmenter": masks}
