import json

import cv2
import numpy as np
import pytest

from protocol.errors import SparsecamError
from sparsecam.datasets import read_dataset

BOX = (0.1, 0.25, 0.6, 0.75)  # 20, 25 to 120, 75 of 200x100
XML = (
    "<annotation><size><width>200</width><height>100</height></size><object><name>café cart</name>"
    "<bndbox><xmin>21</xmin><ymin>26</ymin><xmax>120</xmax><ymax>75.0</ymax></bndbox></object>"
    "</annotation>"
)
YOLO_LINE = "1 0.35 0.5 0.5 0.5\n"


def coco(name):
    entry = {"id": 1, "image_id": 7, "category_id": 3, "bbox": [20, 25, 100, 50]}
    images = [{"id": 7, "file_name": name, "width": 200, "height": 100}]
    categories = [{"id": 0, "name": "unused"}, {"id": 3, "name": "café cart"}]
    return json.dumps({"images": images, "annotations": [entry], "categories": categories})


# Each has a training picture "a" and a held-out picture "b". None stands for a picture.
FOLDERS = {
    "voc": {
        "JPEGImages/a.jpg": None,
        "JPEGImages/b.jpg": None,
        "SegmentationClass/a.png": None,
        "Annotations/a.xml": XML,
        "Annotations/b.xml": XML,
        "ImageSets/Main/trainval.txt": "a\n",
        "ImageSets/Main/val.txt": "a\n",
        "ImageSets/Main/test.txt": "b\n\n",
    },
    "labelimg": {
        "train/a.JPG": None,
        "train/a.xml": XML.replace("200", "0"),
        "train/._a.xml": "\0",
        "valid/b.png": None,
        "valid/b.xml": XML,
        "notes.xml": "<notes/>",
    },
    "coco": {
        "train2017/a.jpg": None,
        "val2017/b.jpg": None,
        "annotations/instances_train2017.json": coco("a.jpg"),
        "annotations/instances_val2017.json": coco("val2017\\b.jpg"),
        "annotations/all.json": coco("b.jpg"),
        "annotations/person_keypoints_val2017.json": coco("a.jpg"),
    },
    "coco-beside": {
        "train/a.jpg": None,
        "valid/a.jpg": None,
        "valid/b.jpg": None,
        "train/_annotations.coco.json": coco("a.jpg"),
        "valid/_annotations.coco.json": coco("b.jpg"),
        "settings.json": "[]",
    },
    "ultralytics": {
        "images/train/a.jpg": None,
        "images/val/b.jpg": None,
        "labels/train/a.txt": YOLO_LINE,
        "labels/val/b.txt": "1 0.1 0.25 0.6 0.25 0.3 0.75\n",
        "data.yaml": "path: /elsewhere\nnames:\n  0: no\n  1: café cart\n",
    },
    "pose": {
        "train/a.jpg": None,
        "train/.ipynb_checkpoints/a-checkpoint.jpg": None,
        ".vscode/settings.json": "// comment",
        "train/a.txt": "1 0.35 0.5 0.5 0.5 0.2 0.3 0.4 0.4",
        "val/b.jpg": None,
        "val/b.txt": "1 0.35 0.5 0.5 0.5 0.2 0.3 0.4 0.4",
        "data.yaml": "kpt_shape: [2, 2]\nnames: [no, café cart]",
    },
    "darknet": {
        "interval/a.jpg": None,
        "interval/a.txt": YOLO_LINE,
        "test/b.jpg": None,
        "test/b.txt": YOLO_LINE,
        "obj.names": "no\ncafé cart\n",
    },
}
FOLDERS["vocdevkit"] = {f"VOC2007/{name}": text for name, text in FOLDERS["voc"].items()}


def write_folder(folder, files, saved=str.encode):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            cv2.imwrite(str(folder / name), np.zeros((100, 200, 3), np.uint8))
        else:
            (folder / name).write_bytes(saved(text))
    return folder


def as_on_windows(text):
    return text.replace("\n", "\r\n").encode("utf-8-sig")


@pytest.mark.parametrize("saved", [str.encode, as_on_windows])
@pytest.mark.parametrize("layout", FOLDERS)
def test_every_layout_gives_the_same_objects(tmp_path, layout, saved):
    dataset = read_dataset(write_folder(tmp_path / "test", FOLDERS[layout], saved))
    assert set(dataset.labels) - {"no"} == {"café cart"}
    for (example,), name in ((dataset.train, "a"), (dataset.held_out, "b")):
        (truth,) = example.objects
        assert (example.path.stem, truth.label) == (name, "café cart")
        assert "Segmentation" not in str(example.path)
        assert list(truth.box) == pytest.approx(BOX)


@pytest.mark.parametrize(
    ("layout", "name", "text", "message"),
    [
        ("darknet", "test/b.txt", "\n2 0.5 0.5 0.1 0.1", r"b\.txt, line 2: class 2 is not one"),
        ("darknet", "test/b.txt", "1 70 50 100 50", "shares of the picture's size"),
        ("darknet", "test/b.txt", "1 0,35 0,5 0,5 0,5", r"b\.txt, line 1: .*0,35"),
        ("darknet", "obj.names", "", "no data.yaml or classes.txt"),
        ("ultralytics", "data.yaml", "names: [", r"class names in .*data\.yaml"),
        ("voc", "Annotations/a.xml", XML[:-9], r"a\.xml is not a VOC annotation"),
        ("voc", "ImageSets/Main/test.txt", "c", r"c\.xml has no picture"),
        ("coco", "annotations/instances_val2017.json", coco("c.jpg"), r"c\.jpg, which fits 0"),
        ("coco", "annotations/instances_val2017.json", "{", "not sound COCO JSON"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, layout, name, text, message):
    with pytest.raises(SparsecamError, match=message):
        read_dataset(write_folder(tmp_path, FOLDERS[layout] | {name: text}))


def test_a_folder_without_labels_is_refused(tmp_path):
    with pytest.raises(SparsecamError, match="no labelled pictures"):
        read_dataset(write_folder(tmp_path, {"a.jpg": None}))
