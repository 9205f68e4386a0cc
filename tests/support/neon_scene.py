"""What a Neon's scene camera sees: markers, through a wide lens, from a swaying head."""

import re
import struct
import zlib
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np

WIDTH_PX, HEIGHT_PX, FRAME_HZ, KEY_EVERY = 1600, 1200, 30, 15
# Close to a real module's: 103 degrees across, with strong barrel distortion.
MATRIX = np.array([[890.0, 0, 808], [0, 889, 612], [0, 0, 1]])
DISTORTION = np.array([-0.13, 0.11, 1e-4, -2e-4, 0, 0.17, 0.05, 0.025])
SWAY_S = 3.0
BLACK, ROOM, WHITE = 30, 110, 215
TEXELS_PER_CELL = 16


def calibration_file():
    camera = np.concatenate([MATRIX.ravel(), DISTORTION, np.eye(4).ravel()]).astype("<f8").tobytes()
    eye_camera = np.concatenate([np.eye(3).ravel(), np.zeros(8), np.eye(4).ravel()]).astype("<f8").tobytes()
    body = b"\x01" + b"123456" + camera + 2 * eye_camera
    return body + struct.pack("<I", zlib.crc32(body))


@dataclass(frozen=True)
class Tag:
    """With its white margin. In cm from the screen's centre, y up."""

    cells: tuple
    left_cm: float
    top_cm: float
    cell_cm: tuple


def drawn_tags(markers, screen):
    pixel_cm = screen.width_cm / screen.width_px, screen.height_cm / screen.height_px
    return tuple(
        Tag(
            tuple(map(tuple, marker.cells)),
            marker.left_px * pixel_cm[0] - screen.width_cm / 2,
            screen.height_cm / 2 - marker.top_px * pixel_cm[1],
            (marker.cell_px * pixel_cm[0], marker.cell_px * pixel_cm[1]),
        )
        for marker in markers
    )


def printed_tag(number, centre_cm, size_cm):
    family = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_APRILTAG_36h11)
    cells = np.pad(cv2.aruco.generateImageMarker(family, number, 8) // 255, 1, constant_values=1)
    cell_cm = size_cm / 8
    corner_cm = centre_cm[0] - 5 * cell_cm, centre_cm[1] + 5 * cell_cm
    return Tag(tuple(map(tuple, cells.tolist())), *corner_cm, (cell_cm, cell_cm))


@dataclass(frozen=True)
class Head:
    """Turned so that the screen is off to one side, where the lens distorts. It sways in all six ways."""

    distance_cm: float
    sway_deg: float = 1.0
    turn_deg: tuple = (-10, 18, 4)

    def pose(self, time_s):
        """The rotation into the camera's frame, and the camera's place in the screen's."""
        phase = 2 * np.pi * time_s / SWAY_S
        turn_deg = self.turn_deg + self.sway_deg * np.array([0.6, 1, 0.5]) * np.sin(phase + np.arange(3))
        shift_cm = 0.3 * self.sway_deg * np.sin(phase + np.array([2.0, 4.0, 5.0]))
        rotation = cv2.Rodrigues(np.radians(turn_deg))[0] @ np.diag([1.0, -1, -1])
        return rotation, np.array([0, 0, self.distance_cm]) + shift_cm

    def pixels(self, points_cm, time_s):
        """The lens model is written out here, so that OpenCV is not checked against itself."""
        rotation, place_cm = self.pose(time_s)
        points_cm = np.asarray(points_cm, float)
        seen = (np.column_stack([points_cm, np.zeros(len(points_cm))]) - place_cm) @ rotation.T
        x, y = seen[:, 0] / seen[:, 2], seen[:, 1] / seen[:, 2]
        k1, k2, p1, p2, k3, k4, k5, k6 = DISTORTION
        r2 = x * x + y * y
        radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
        bent_x = x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)
        bent_y = y * radial + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y
        return np.column_stack([bent_x, bent_y]) * MATRIX.diagonal()[:2] + MATRIX[:2, 2]


def render(tags, head, time_s):
    """Blurred as by a lens, with sensor noise on the markers. The rest is flat, which is cheap to decode."""
    image = np.full((HEIGHT_PX, WIDTH_PX), ROOM, np.uint8)
    rng = np.random.default_rng(round(time_s * 1000))
    # Within one marker the lens is as good as a homography.
    grid = np.stack(np.meshgrid(np.arange(11.0), np.arange(11.0)), axis=-1).reshape(-1, 2)
    for tag in tags:
        pixels = head.pixels((tag.left_cm, tag.top_cm) + grid * tag.cell_cm * (1, -1), time_s)
        (left, top), (right, bottom) = pixels.min(axis=0).astype(int) - 4, pixels.max(axis=0).astype(int) + 5
        if left < 0 or top < 0 or right > WIDTH_PX or bottom > HEIGHT_PX:
            continue
        warp = cv2.findHomography(grid * TEXELS_PER_CELL - 0.5, 4 * (pixels - (left, top)) + 1.5)[0]
        texture = np.where(tag.cells, WHITE, BLACK).astype(np.float32)
        texture = texture.repeat(TEXELS_PER_CELL, 0).repeat(TEXELS_PER_CELL, 1)
        size = right - left, bottom - top
        fine = cv2.warpPerspective(texture, warp, (4 * size[0], 4 * size[1]), borderValue=ROOM)
        patch = cv2.GaussianBlur(cv2.resize(fine, size, interpolation=cv2.INTER_AREA), (0, 0), 0.7)
        image[top:bottom, left:right] = (patch + rng.normal(0, 3, patch.shape)).round().clip(0, 255)
    return image


@cache
def clip(tags, head):
    """The parameter sets, and each frame's NAL units, for one whole sway in H.264."""
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = WIDTH_PX, HEIGHT_PX, "yuv420p"
    encoder.gop_size, encoder.thread_count = KEY_EVERY, 1
    encoder.framerate, encoder.time_base = Fraction(FRAME_HZ), Fraction(1, FRAME_HZ)
    encoder.options = {"preset": "ultrafast", "tune": "zerolatency", "qp": "26"}
    planes = np.full((HEIGHT_PX * 3 // 2, WIDTH_PX), 128, np.uint8)
    sets, frames = {}, []
    for number in range(round(SWAY_S * FRAME_HZ) if tags and head.sway_deg else KEY_EVERY):
        planes[:HEIGHT_PX] = render(tags, head, number / FRAME_HZ)
        frame = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
        frame.pts = number
        (packet,) = encoder.encode(frame)
        units = re.split(b"\x00?\x00\x00\x01", bytes(packet))[1:]
        sets |= {unit[0] & 31: unit for unit in units if unit[0] & 31 in (7, 8)}
        frames.append([unit for unit in units if unit[0] & 31 in (1, 5)])
    return [sets[7], sets[8]], frames
