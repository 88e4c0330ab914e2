import json

import cv2
import numpy as np
import pytest

from edge.ccn_yolo.detector import open_model
from edge.ccn_yolo.geometry import cells
from edge.ccn_yolo.labels import VOC_LABELS
from edge.ccn_yolo.model import SHIPPED_MODEL, read_sensing_kernel
from sparsecam.datasets import Example, read_dataset
from tests.edge.foreign_models import write_model
from tests.processes import sparsecam
from tests.sparsecam.test_datasets import FOLDERS, write_folder
from trt_engines.backend import Backend
from trt_engines.onnx_files import read_weights
from trt_engines.runner import Network
from trt_engines.selection import open_runner

torch = pytest.importorskip("torch")
pytest.importorskip("safetensors")

from edge.ccn_yolo.network import CcnYolo  # noqa: E402
from training.detector import batchnorm, compressive, pretrained  # noqa: E402
from training.detector.augment import Batches  # noqa: E402
from training.detector.loss import detection_loss  # noqa: E402
from training.detector.teacher import completed, read_teacher  # noqa: E402
from training.export import load_weights  # noqa: E402


@pytest.fixture
def voc(tmp_path):
    """Black pictures, each with a white `car`."""
    folder = tmp_path / "voc"
    for part in ("Annotations", "JPEGImages", "ImageSets/Main"):
        (folder / part).mkdir(parents=True)
    for index in range(3):
        left, picture = 20 + 30 * index, np.zeros((120, 160, 3), np.uint8)
        picture[30:80, left : left + 60] = 255
        cv2.imwrite(str(folder / "JPEGImages" / f"{index}.jpg"), picture)
        (folder / "Annotations" / f"{index}.xml").write_text(
            "<annotation><size><width>160</width><height>120</height></size><object>"
            f"<name>car</name><bndbox><xmin>{left + 1}</xmin><ymin>31</ymin>"
            f"<xmax>{left + 60}</xmax><ymax>80</ymax></bndbox></object></annotation>"
        )
    (folder / "ImageSets/Main/trainval.txt").write_text("0\r\n1\r\n")
    (folder / "ImageSets/Main/test.txt").write_text("2\r\n")
    return folder


@pytest.fixture
def shipped():
    model = CcnYolo(len(VOC_LABELS))
    load_weights(model, SHIPPED_MODEL)
    return model


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def test_boxes_stay_on_their_objects_through_augmentation(voc):
    pictures, objects, _ = Batches(read_dataset(voc).train, ["car"], seed=1).draw(
        12, (128, 160), mosaic=0.5
    )
    checked = 0
    for luma, rows in zip(pictures[:, 0], objects, strict=True):
        for left, top, right, bottom, _ in rows[rows[:, 4] >= 0].round().int().tolist():
            assert (luma[top:bottom, left:right] > 0.5).float().mean() > 0.85
            checked += 1
    assert checked >= 12


def test_descending_the_loss_finds_the_box_and_its_class():
    grid = torch.from_numpy(cells(64, 64))
    objects = torch.tensor([[[10.0, 14, 50, 40, 2], [0, 0, 0, 0, -1]]])
    output = torch.cat([torch.zeros(1, len(grid), 4), torch.full((1, len(grid), 3), -3.0)], 2)
    optimizer = torch.optim.Adam([output.requires_grad_()], 0.05)
    for _ in range(200):
        optimizer.zero_grad()
        sum(detection_loss(output, objects, grid)).backward()
        optimizer.step()
    cell, label = divmod(int(output[0, :, 4:].argmax()), 3)
    reach = output[0, cell, :4].exp() * grid[cell, 2]
    box = torch.cat([grid[cell, :2] - reach[:2], grid[cell, :2] + reach[2:]])
    assert label == 2
    torch.testing.assert_close(box, objects[0, 0, :4], atol=2, rtol=0)


def test_the_module_and_the_shipped_graph_agree(shipped):
    picture = noise(2, 3, 64, 96)
    with open_runner(Network(SHIPPED_MODEL), Backend.onnxruntime) as runner:
        np.testing.assert_allclose(runner(picture.numpy())[0], shipped(picture).detach(), atol=2e-3)


def test_batch_norm_comes_and_goes_without_changing_the_output(shipped):
    pictures = noise(4, 3, 64, 64)
    before = shipped(pictures)
    batchnorm.attach_to_trained(shipped, batchnorm.convolutions(shipped.neck), pictures)
    torch.testing.assert_close(shipped.eval()(pictures), before, atol=2e-3, rtol=0)
    batchnorm.fold(shipped)
    torch.testing.assert_close(shipped(pictures), before, atol=2e-3, rtol=0)


def test_coherence_ignores_scale_and_the_shipped_kernel_has_less_than_a_random_one(shipped):
    layer = shipped.backbone.compressive
    kernels = compressive.SensingKernels(layer)
    trained = kernels.coherence().detach()
    layer.weight.data *= 0.01
    torch.testing.assert_close(kernels.coherence(), trained)
    layer.weight.data[:3, 0] = noise(3, 3, 3).abs()
    assert trained.max() < kernels.coherence().min()


def test_a_fresh_run_goes_through_both_stages_to_a_usable_detector(voc, shipped, tmp_path):
    from safetensors.torch import save_file

    tensors = {}
    layers = batchnorm.convolutions(shipped.backbone)
    for layer, (conv, norm) in zip(layers, pretrained.layer_names(), strict=False):
        ones = torch.ones(layer.out_channels)
        tensors |= {f"{conv}.weight": layer.weight.data, f"{norm}.bias": layer.bias.data}
        tensors |= {
            f"{norm}.weight": ones,
            f"{norm}.running_var": ones.clone(),
            f"{norm}.running_mean": 0 * ones,
        }
    save_file(tensors, tmp_path / "backbone.safetensors")

    out = tmp_path / "run"
    sparsecam(
        "train",
        "detector",
        voc,
        "--out",
        out,
        "--steps",
        2,
        "--backbone",
        tmp_path / "backbone.safetensors",
    )
    assert len(json.loads((out / "kernels.jsonl").read_text().splitlines()[0])["coherence"]) == 3
    assert read_sensing_kernel(out / "ccn_yolo.onnx").sum() == pytest.approx(1, abs=2e-3)
    rows = sparsecam(
        "bench", "accuracy", "--data", voc, "--detector", out / "ccn_yolo.onnx", "--json"
    )
    assert [row["case"] for row in json.loads(rows.stdout)] == ["all", "all", "car"]


def test_fine_tuning_on_own_classes_with_a_teacher_keeps_what_was_learned(voc, shipped, tmp_path):
    carts = write_folder(tmp_path / "carts", FOLDERS["ultralytics"])
    teacher = write_model(tmp_path / "teacher.onnx", "v8", 416, 416)
    options = ("--steps", 1, "--from", "shipped", "--teacher", teacher)
    done = sparsecam("train", "detector", voc, carts, "--out", tmp_path / "run", *options)
    assert "COCO AP" in done.stdout and "café cart" in done.stdout
    assert "imitation_loss" in (tmp_path / "run/history.jsonl").read_text()

    path = tmp_path / "run/ccn_yolo.onnx"
    assert open_model(path).labels == ("café cart", "car", "no")
    kernel, car = read_sensing_kernel(path), read_weights(path)["predict.weight"][4 + 1]
    np.testing.assert_allclose(kernel, read_sensing_kernel(SHIPPED_MODEL), atol=3e-4)
    np.testing.assert_allclose(
        car, shipped.predict.weight.data[4 + VOC_LABELS.index("car")], atol=0.01
    )


def test_a_teacher_labels_only_the_classes_that_a_folder_lacks(tmp_path):
    bgr = np.zeros((128, 160, 3), np.uint8)
    bgr[32:64, :32, 2] = 255
    cv2.imwrite(str(tmp_path / "red.png"), bgr)
    teacher = read_teacher(write_model(tmp_path / "teacher.onnx", "v8"))
    labels, notes = ["car", "red thing"], tmp_path / "taught.jsonl"
    examples = [Example(tmp_path / "red.png", (), sought) for sought in (("car",), tuple(labels))]
    lacking, whole = completed(examples, labels, teacher, notes)
    (added,) = lacking.objects
    assert (added.label, added.box) == ("red thing", pytest.approx([0, 0.25, 0.2, 0.5]))
    assert whole.objects == ()

    # A resumed run labels only what changed, even if the last one was killed in mid-line.
    notes.write_text(notes.read_text() + '\n{"torn')
    before = notes.read_text()
    assert completed(examples, labels, teacher, notes) == [lacking, whole]
    assert notes.read_text() == before
    cv2.imwrite(str(tmp_path / "red.png"), 0 * bgr)
    assert completed(examples, labels, teacher, notes) == examples
