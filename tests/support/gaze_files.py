"""Small made-up files in each tracker's format, all of the same gaze, and a way to import them."""

import gzip
import json
import struct
from types import SimpleNamespace

import h5py
import numpy as np

from gazelock.app import api
from gazelock.recordings.reader import Recording

SCREEN = {"screen_px": (1000, 500), "screen_cm": (100, 50), "distance_cm": 25}
# The centre, a lost eye, and 45° right and up, at 100 Hz.
PIXELS = [(500, 250), None, (750, 0)]
DEGREES = [[0, 0], [np.nan, np.nan], [45, 45]]
ASC_START = (
    "MSG\t5 GAZE_COORDS 0.00 0.00 999.00 499.00\nSTART\t10 \t{0}\tSAMPLES\tEVENTS\nSAMPLES\tGAZE\t{0}\n"
)


def imported(source, folder, **options):
    out = folder / f"out{len(list(folder.glob('out*.h5')))}.h5"
    with Recording(api.import_gaze(source, out, **options)) as recording:
        events, about = recording.table("events"), recording.metadata
        said = events[events["kind"] == "message"]
        return SimpleNamespace(
            gaze=recording.table("gaze"),
            events=events,
            about=about,
            source=about.source,
            messages=list(zip(said["onset_s"], said["text"], strict=True)),
        )


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    data = content.encode() if isinstance(content, str) else content
    path.write_bytes(gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)
    return path


def tsv(*rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def each_sample(lost, scale=(1, 1)):
    """Milliseconds, x, y and whether it is tracked."""
    return [
        (10 * n, *((p[0] / scale[0], p[1] / scale[1]) if p else (lost, lost)), int(bool(p)))
        for n, p in enumerate(PIXELS, 1)
    ]


def asc(folder):
    rows = tsv(*((t, f"  {x}", f"  {y}", 900.0 * ok, "...") for t, x, y, ok in each_sample(".")))
    return write(folder / "a.txt", ASC_START.format("LEFT") + rows + "MSG\t30 go\nEND\t31 \tSAMPLES\n")


def tobii_pro_lab(folder, names=("one",), unit=" [μs]"):
    header = [
        f"Recording timestamp{unit}",
        "Sensor",
        "Recording name",
        "Event",
        "Event value",
        "Validity left",
    ]
    header += [f"Gaze point {eye}{axis} [DACS px]" for eye in ("", "left ") for axis in "XY"]
    header += [
        "Pupil diameter left [mm]",
        "Recording resolution width [px]",
        "Recording resolution height [px]",
    ]
    rows = []
    for name in names:
        for t, x, y, ok in each_sample(""):
            validity = "Valid" if ok else "Invalid"
            rows.append(
                (t * 1000, "Eye Tracker", name, "", "", validity, x, y, x, y, "3,125" * ok, 1000, 500)
            )
            rows.append((t * 1000, "Mouse", name, *[""] * 8, 1000, 500))
        rows.append((30000, "", name, "go", *[""] * 7, 1000, 500))
    return write(folder / "export.tsv", tsv(header, *rows).replace(".", ","))


def tobii_sdk(folder):
    fields = ("gaze_point_on_display_area", "gaze_point_validity", "pupil_diameter")
    header = ["system_time_stamp", *(f"{eye}_{field}" for eye in ("left", "right") for field in fields)]
    rows = [(t * 1000, *[f"({x}, {y})", ok, 3.5] * 2) for t, x, y, ok in each_sample("nan", (1000, 500))]
    return write(folder / "sdk.tsv", tsv(header, *rows))


def gazepoint(folder):
    """Its clock starts again at the last sample."""
    header = [
        "MEDIA_NAME",
        "TIME(2022/09/19 13:34:49.156)",
        "TIMETICK(f=1000)",
        "BPOGX",
        "BPOGY",
        "BPOGV",
        "USER",
    ]
    rows = [
        ("", t % 30 / 1000, 7 + t, x, y, ok, "go" * (t == 30))
        for t, x, y, ok in each_sample(0.3, (1000, 500))
    ]
    return write(folder / "gp.tsv", tsv(header, *rows))


def iohub(folder):
    """One eye, in units of the screen's height."""
    floats = ("time", "device_time", "gaze_x", "gaze_y", "pupil_measure1")
    kind = [(name, "f8") for name in floats] + [(name, "u1") for name in ("session_id", "eye", "status")]
    rows = [(t / 1000, t, x - 1, 0.5 - y, 3, 1, 22, 2 - 2 * ok) for t, x, y, ok in each_sample(0, (500, 500))]
    with h5py.File(folder / "hub.hdf5", "w") as file:
        events = file.create_group("data_collection/events")
        events["eyetracker/MonocularEyeSampleEvent"] = np.array(rows, kind)
        events["experiment/MessageEvent"] = np.array(
            [(1, 0.03, b"go")], [("session_id", "u1"), ("time", "f8"), ("text", "S9")]
        )
    return folder / "hub.hdf5"


def xdf(folder, name="Tracker"):
    def chunk(tag, stream, body):
        return struct.pack("<BIHI", 4, len(body) + 6, tag, stream) + body

    def header(stream, name, kind, stored, labels):
        channels = "".join(f"<channel><label>{label}</label></channel>" for label in labels)
        facts = f"<name>{name}</name><type>{kind}</type><channel_count>{len(labels)}</channel_count>"
        facts += f"<nominal_srate>100</nominal_srate><channel_format>{stored}</channel_format>"
        return chunk(2, stream, f"<info>{facts}<desc><channels>{channels}</channels></desc></info>".encode())

    parts = [b"XDF:", header(1, name, "Gaze", "float32", "xy"), header(2, "Notes", "Markers", "string", "m")]
    # The tracker's clock is a second ahead of the recorder's.
    parts += [chunk(4, stream, struct.pack("<dd", at, -1)) for stream in (1, 2) for at in (1, 6)]
    parts += [
        chunk(3, 1, struct.pack("<3Bd2f", 1, 1, 8, 1 + t / 1000, x, y)) for t, x, y, _ in each_sample(-1)
    ]
    parts += [chunk(3, 2, struct.pack("<3Bd2B", 1, 1, 8, 1.03, 1, 2) + b"go"), chunk(6, 1, b"<info/>")]
    return write(folder / "lab.xdf", b"".join(parts))


def bids(folder):
    """In pixels, with inherited sidecars. The right eye lacks the lost sample's row."""
    root, stem = folder / "set", "sub-07/beh/sub-07_task-t_recording-eye"
    screen = {"ScreenDistance": 0.25, "ScreenSize": [1, 0.5], "ScreenResolution": [1000, 500]}
    pixel = {"Units": "pixel"}
    sidecars = {
        "dataset_description": {},
        "task-t_events": {"StimulusPresentation": screen | {"ScreenOrigin": ["top", "left"]}},
        "task-other_physio": {"PhysioType": "generic"},
        "task-t_physioevents": {"Columns": ["onset", "message"], "OnsetSource": "timestamp"},
        "task-t_physio": {
            "PhysioType": "eyetrack",
            "SampleCoordinateSystem": "gaze-on-screen",
            "Columns": ["timestamp", "x_coordinate", "y_coordinate", "pupil_size"],
            **{"timestamp": {"Units": "ms"}, "x_coordinate": pixel, "y_coordinate": pixel},
        },
        f"{stem}1_physio": {"RecordedEye": "left"},
        f"{stem}2_physio": {"RecordedEye": "right"},
    }
    for name, about in sidecars.items():
        write(root / f"{name}.json", json.dumps(about))
    for number, rows in ((2, each_sample(0)[::2]), (1, each_sample(0))):
        write(root / f"{stem}{number}_physioevents.tsv.gz", tsv((20, "n/a"), (30, "go")))
        path = write(root / f"{stem}{number}_physio.tsv.gz", tsv(*rows))
    return path


def invisible(folder):
    """A lens without distortion, and a part for each sample."""
    root = folder / "phone"
    matrix = [250, 0, 500, 0, 250, 250, 0, 0, 1]
    write(root / "calibration.bin", b"ABCDE" + np.array(matrix + [0] * 17, "<f8").tobytes())
    write(root / "event.txt", "go\n")
    write(root / "event.time", struct.pack("<q", 30 * 10**6))
    for part, (t, x, y, ok) in zip((1, 2, 10), each_sample(7), strict=True):
        write(root / f"gaze ps{part}.time", struct.pack("<q", t * 10**6))
        write(root / f"worn ps{part}.raw", bytes([255 * ok]))
        path = write(root / f"gaze ps{part}.raw", struct.pack("<2f", x, y))
    return path


def pupil_core(folder):
    """From the 2-D pipeline, with its first two rows in the wrong order."""
    header = ["gaze_timestamp", "confidence", "norm_pos_x", "norm_pos_y", "base_data", "gaze_point_3d_x"]
    rows = [(t / 1000, ok, x, 1 - y, f"{t}.5-1", "") for t, x, y, ok in each_sample(0, (1000, 500))]
    export = folder / "core/exports/000"
    write(export / "annotations.csv", "index,timestamp,label\n0,0.03,go\n")
    write(
        export / "pupil_positions.csv", "pupil_timestamp,eye_id,diameter\n10.5,1,31\n10.5,0,99\n30.5,1,33\n"
    )
    return write(export / "gaze_positions.csv", tsv(header, rows[1], rows[0], rows[2]).replace("\t", ","))


def table(folder):
    return write(folder / "t.csv.gz", tsv(("time_ms", "x_px", "y_px", "valid"), *each_sample(3)))


FORMATS = {
    "eyelink_asc": (asc, {"screen_cm": (100, 50), "distance_cm": 25}),
    "tobii_pro_lab": (tobii_pro_lab, {"screen_cm": (100, 50), "distance_cm": 25}),
    "tobii_sdk": (tobii_sdk, SCREEN),
    "gazepoint": (gazepoint, SCREEN),
    "iohub": (iohub, SCREEN | {"unit": "height"}),
    "xdf": (xdf, SCREEN | {"columns": {"x_px": "x", "y_px": "2"}}),
    "bids": (bids, {}),
    "neon_native": (invisible, {}),
    "pupil_core": (pupil_core, {"screen_px": (1000, 500), "camera_deg": (2 * np.degrees(np.arctan(2)), 90)}),
    "table": (table, SCREEN),
}
