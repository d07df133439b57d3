"""OpenCV."""

import numpy as np

from tests.patches.libraries.oracle import case


@case("cv2-module", "cv2 4.5")
def inner_module():
    import cv2.cv2
    from cv2 import cv2 as inner
    from cv2.cv2 import rotate

    return rotate(np.uint8([[1, 2], [3, 4]]), cv2.cv2.ROTATE_90_CLOCKWISE), inner.flip is cv2.flip
