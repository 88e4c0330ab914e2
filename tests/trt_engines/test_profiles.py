from trt_engines.onnx_files import Signature
from trt_engines.profiles import EXACT_SIZES, Profile, ProfileChooser


def chooser(*inputs):
    return ProfileChooser(Signature({str(i): sizes for i, sizes in enumerate(inputs)}, ("out",)))


PICTURES = (None, 3, None, None)


def test_a_single_picture_gets_an_exact_profile():
    shapes = ((1, 3, 480, 640),)
    assert chooser(PICTURES).choose(shapes) == Profile(shapes, shapes, shapes)


def test_hundreds_of_batch_sizes_need_few_profiles():
    choose = chooser(PICTURES).choose
    profiles = {batch: choose(((batch, 3, 128, 128),)) for batch in range(1, 400)}
    assert all(profile.covers(((n, 3, 128, 128),)) for n, profile in profiles.items())
    assert {profile.largest[0][0] for profile in profiles.values()} == {1, 256, 512}


def test_large_pictures_get_small_buckets():
    assert chooser(PICTURES).choose(((2, 3, 1088, 1920),)).largest == ((2, 3, 1088, 1920),)


def test_inputs_without_the_batch_keep_their_shape():
    profile = chooser(PICTURES, (5, 8), (None, 8)).choose(((5, 3, 128, 128), (5, 8), (7, 8)))
    assert profile.smallest == ((1, 3, 128, 128), (5, 8), (7, 8))
    assert profile.largest == ((256, 3, 128, 128), (5, 8), (7, 8))


def test_many_sizes_share_a_range_that_leaves_tiles_out():
    choose = chooser(PICTURES).choose
    choose(((200, 3, 32, 32),))
    for step in range(EXACT_SIZES):
        choose(((1, 3, 64 + 32 * step, 640),))
    spanning = choose(((1, 3, 640, 96),))
    assert (spanning.smallest, spanning.largest) == (((1, 3, 64, 96),), ((1, 3, 640, 640),))
    assert choose(((1, 3, 320, 320),)) == spanning
