"""Parselmouth's pitch tracks."""

import numpy as np

from tests.patches.libraries.oracle import case


@case("parselmouth-defaults", "parselmouth 0.3", written_for="1.8,praat-parselmouth=0.3.3")
def pitch_of_a_glide():
    import parselmouth

    seconds = np.arange(4000) / 16000
    sound = parselmouth.Sound(np.sin(2 * np.pi * (200 + 100 * seconds) * seconds), 16000)
    tracks = [
        sound.to_pitch_ac(time_step=0.01, pitch_floor=80, pitch_ceiling=750),
        sound.to_pitch_cc(0.01, 80),
        sound.to_pitch("AC", time_step=0.01),
        sound.to_pitch_ac(0.01, 80, 15, False),
        parselmouth.Sound.to_pitch_cc(sound, very_accurate=False),
    ]
    return [track.selected_array["frequency"].astype(np.float32) for track in tracks]
