"""librosa's parameters as they were, read from the signatures of its releases 0.6.3 to 1.1. Data alone."""

from typing import Dict, Optional, Tuple

#: What the constant-Q transforms say of their filters.
_BANK = "bins_per_octave tuning filter_scale norm sparsity window scale"
#: By package: the order of 0.8.1, the last in which all could go by position. Since 0.10, none after the star can.
_SHARED_ORDERS = {
    "beat": {
        "beat_track": "* y sr onset_envelope hop_length start_bpm tightness trim bpm prior units",
        "plp": "* y sr onset_envelope hop_length win_length tempo_min tempo_max prior",
        "tempo": "* y sr onset_envelope hop_length start_bpm std_bpm ac_size max_tempo aggregate prior",
    },
    "core": {
        "A4_to_tuning": "A4 * bins_per_octave",
        "A_weighting B_weighting C_weighting D_weighting Z_weighting": "frequencies * min_db",
        "amplitude_to_db power_to_db": "S * ref amin top_db",
        "autocorrelate": "y * max_size axis",
        "blocks_to_frames": "blocks * block_length",
        "blocks_to_samples": "blocks * block_length hop_length",
        "blocks_to_time": "blocks * block_length hop_length sr",
        "chirp": "* fmin fmax sr length duration linear phi",
        "clicks": "* times frames sr hop_length click_freq click_duration click length",
        "cqt hybrid_cqt": f"y * sr hop_length fmin n_bins {_BANK} pad_mode res_type dtype",
        "cqt_frequencies": "n_bins * fmin bins_per_octave tuning",
        "db_to_amplitude db_to_power": "S_db * ref",
        "estimate_tuning": "* y sr S n_fft resolution bins_per_octave",
        "fft_frequencies": "* sr n_fft",
        "fmt": "y * t_min n_fmt kind beta over_sample axis",
        "fourier_tempo_frequencies": "* sr win_length hop_length",
        "frames_to_samples": "frames * hop_length n_fft",
        "frames_to_time": "frames * sr hop_length n_fft",
        "frequency_weighting": "frequencies * kind",
        "get_duration": "* y sr S n_fft hop_length center filename",
        "griffinlim": "S * n_iter hop_length win_length window center dtype length pad_mode momentum init random_state",
        "griffinlim_cqt": (
            f"C * n_iter sr hop_length fmin {_BANK} pad_mode res_type dtype length momentum init random_state"
        ),
        "hz_to_mel": "frequencies * htk",
        "hz_to_octs": "frequencies * tuning bins_per_octave",
        "hz_to_svara_c": "frequencies * Sa mela abbr octave unicode",
        "hz_to_svara_h": "frequencies * Sa abbr octave unicode",
        "icqt": f"C * sr hop_length fmin {_BANK} length res_type dtype",
        "iirt": "y * sr win_length hop_length center tuning pad_mode flayout",
        "interp_harmonics": "x * freqs h_range kind fill_value axis",
        "istft": "stft_matrix * hop_length win_length window center dtype length",
        "key_to_notes": "key * unicode",
        "load": "path * sr mono offset duration dtype res_type",
        "lpc": "y * order",
        "magphase": "D * power",
        "mel_frequencies": "n_mels * fmin fmax htk",
        "mel_to_hz": "mels * htk",
        "mela_to_svara": "mela * abbr unicode",
        "midi_to_note": "midi * octave cents key unicode",
        "midi_to_svara_c": "midi * Sa mela abbr octave unicode",
        "midi_to_svara_h": "midi * Sa abbr octave unicode",
        "mu_compress mu_expand": "x * mu quantize",
        "multi_frequency_weighting": "frequencies * kinds",
        "note_to_midi": "note * round_midi",
        "note_to_svara_c": "notes * Sa mela abbr octave unicode",
        "note_to_svara_h": "notes * Sa abbr octave unicode",
        "octs_to_hz": "octs * tuning bins_per_octave",
        "pcen": "S * sr hop_length gain bias power time_constant eps b max_size ref axis max_axis zi return_zf",
        "perceptual_weighting": "S frequencies * kind",
        "phase_vocoder": "D * rate hop_length",
        "piptrack": "* y sr S n_fft hop_length fmin fmax threshold win_length window center pad_mode ref",
        "pitch_tuning": "frequencies * resolution bins_per_octave",
        "pseudo_cqt": f"y * sr hop_length fmin n_bins {_BANK} pad_mode dtype",
        "pyin": (
            "y * fmin fmax sr frame_length win_length hop_length n_thresholds beta_parameters boltzmann_parameter "
            "resolution max_transition_rate switch_prob no_trough_prob fill_na center pad_mode"
        ),
        "reassigned_spectrogram": (
            "y * sr S n_fft hop_length win_length window center reassign_frequencies reassign_times ref_power "
            "fill_nan clip dtype pad_mode"
        ),
        "resample": "y * orig_sr target_sr res_type fix scale",
        "salience": "S * freqs h_range weights aggregate filter_peaks fill_value kind axis",
        "samples_like": "X * hop_length n_fft axis",
        "samples_to_frames": "samples * hop_length n_fft",
        "samples_to_time": "samples * sr",
        "stft": "y * n_fft hop_length win_length window center dtype pad_mode",
        "stream": "path * block_length frame_length hop_length mono offset duration fill_value dtype",
        "tempo_frequencies": "n_bins * hop_length sr",
        "time_to_frames": "times * sr hop_length n_fft",
        "time_to_samples": "times * sr",
        "times_like": "X * sr hop_length n_fft axis",
        "tone": "frequency * sr length duration phi",
        "tuning_to_A4": "tuning * bins_per_octave",
        "vqt": f"y * sr hop_length fmin n_bins gamma {_BANK} pad_mode res_type dtype",
        "yin": "y * fmin fmax sr frame_length win_length hop_length trough_threshold center pad_mode",
        "zero_crossings": "y * threshold ref_magnitude pad zero_pos axis",
        "_spectrogram": "* y S n_fft hop_length power win_length window center pad_mode",
    },
    "decompose": {
        "decompose": "S * n_components transformer sort fit",
        "hpss": "S * kernel_size power mask margin",
        "nn_filter": "S * rec aggregate axis",
    },
    "display": {
        "cmap": "data * robust cmap_seq cmap_bool cmap_div",
        "specshow": (
            "data * x_coords y_coords x_axis y_axis sr hop_length fmin fmax tuning bins_per_octave key Sa mela thaat "
            "auto_aspect htk ax"
        ),
        "waveshow": "y * sr max_points x_axis offset marker where label ax",
    },
    "effects": {
        "deemphasis": "y * coef zi",
        "pitch_shift": "y * sr n_steps bins_per_octave res_type",
        "preemphasis": "y * coef zi return_zf",
        "remix": "y intervals * align_zeros",
        "split trim": "y * top_db ref frame_length hop_length",
        "time_stretch": "y * rate",
    },
    "feature": {
        "chroma_cens": (
            "* y sr C hop_length fmin tuning n_chroma n_octaves bins_per_octave cqt_mode window norm win_len_smooth "
            "smoothing_window"
        ),
        "chroma_cqt": (
            "* y sr C hop_length fmin norm threshold tuning n_chroma n_octaves window bins_per_octave cqt_mode"
        ),
        "chroma_stft": "* y sr S norm n_fft hop_length win_length window center pad_mode tuning n_chroma",
        "delta": "data * width order axis mode",
        "fourier_tempogram": "* y sr onset_envelope hop_length win_length center window",
        "mel_to_audio": "M * sr n_fft hop_length win_length window center pad_mode power n_iter length dtype",
        "mel_to_stft": "M * sr n_fft power",
        "melspectrogram": "* y sr S n_fft hop_length win_length window center pad_mode power",
        "mfcc": "* y sr S n_mfcc dct_type norm lifter",
        "mfcc_to_audio mfcc_to_mel": "mfcc * n_mels dct_type norm ref lifter",
        "poly_features": "* y sr S n_fft hop_length win_length window center pad_mode order freq",
        "rms": "* y S frame_length hop_length center pad_mode",
        "spectral_bandwidth": "* y sr S n_fft hop_length win_length window center pad_mode freq centroid norm p",
        "spectral_centroid": "* y sr S n_fft hop_length freq win_length window center pad_mode",
        "spectral_contrast": (
            "* y sr S n_fft hop_length win_length window center pad_mode freq fmin n_bands quantile linear"
        ),
        "spectral_flatness": "* y S n_fft hop_length win_length window center pad_mode amin power",
        "spectral_rolloff": "* y sr S n_fft hop_length win_length window center pad_mode freq roll_percent",
        "stack_memory": "data * n_steps delay",
        "tempogram": "* y sr onset_envelope hop_length win_length center window norm",
        "tonnetz": "* y sr chroma",
        "zero_crossing_rate": "y * frame_length hop_length center",
    },
    "filters": {
        "chroma": "* sr n_fft n_chroma tuning ctroct octwidth norm base_c dtype",
        "constant_q": "* sr fmin n_bins bins_per_octave window filter_scale pad_fft norm dtype gamma",
        "constant_q_lengths": "* sr fmin n_bins bins_per_octave window filter_scale gamma",
        "cq_to_chroma": "n_input * bins_per_octave n_chroma fmin window base_c dtype",
        "diagonal_filter": "window n * slope angle zero_mean",
        "get_window": "window Nx * fftbins",
        "mel": "* sr n_fft n_mels fmin fmax htk norm dtype",
        "semitone_filterbank": "* center_freqs tuning sample_rates flayout",
        "window_sumsquare": "* window n_frames hop_length win_length n_fft dtype norm",
    },
    "onset": {
        "onset_detect": "* y sr onset_envelope hop_length backtrack energy units normalize",
        "onset_strength": "* y sr S lag max_size ref detrend center feature aggregate",
        "onset_strength_multi": "* y sr S n_fft hop_length lag max_size ref detrend center feature aggregate channels",
    },
    "segment": {
        "agglomerative": "data k * clusterer axis",
        "cross_similarity": "data data_ref * k metric sparse mode bandwidth",
        "lag_to_recurrence": "lag * axis",
        "path_enhance": "R n * window max_ratio min_ratio n_filters zero_mean clip",
        "recurrence_matrix": "data * k width metric sym sparse mode bandwidth self axis",
        "recurrence_to_lag": "rec * pad axis",
        "subsegment": "data frames * n_segments axis",
    },
    "sequence": {
        "dtw": (
            "X Y * C metric step_sizes_sigma weights_add weights_mul subseq backtrack global_constraints band_rad "
            "return_steps"
        ),
        "dtw_backtracking": "steps * step_sizes_sigma subseq start",
        "rqa": "sim * gap_onset gap_extend knight_moves backtrack",
        "transition_local": "n_states width * window wrap",
        "viterbi": "prob transition * p_init return_logp",
        "viterbi_binary viterbi_discriminative": "prob transition * p_state p_init return_logp",
    },
    "util": {
        "axis_sort": "S * axis index value",
        "buf_to_float": "x * n_bytes dtype",
        "cyclic_gradient": "data * edge_order axis",
        "dtype_c2r dtype_r2c": "d * default",
        "example": "key * hq",
        "fill_off_diagonal": "x * radius value",
        "find_files": "directory * ext recurse case_sensitive limit offset",
        "fix_frames": "frames * x_min x_max pad",
        "fix_length pad_center": "data * size axis",
        "frame": "x * frame_length hop_length axis",
        "index_to_slice": "idx * idx_min idx_max step pad",
        "localmax localmin": "x * axis",
        "normalize": "S * norm axis threshold fill",
        "peak_pick": "x * pre_max post_max pre_avg post_avg delta wait",
        "shear": "X * factor axis",
        "softmask": "X X_ref * power split_zeros",
        "sparsify_rows": "x * quantile dtype",
        "stack": "arrays * axis",
        "sync": "data idx * aggregate pad axis",
        "valid_audio": "y * mono",
        "valid_int": "x * cast",
    },
}
ORDERS = {
    package: {name: order for names, order in rows.items() for name in names.split()}
    for package, rows in _SHARED_ORDERS.items()
}
#: No two packages have a function of one name.
USUAL_ORDERS = {name: order for orders in ORDERS.values() for name, order in orders.items()}

_FRAMES = "y sr S n_fft hop_length "
_AXES = "data x_coords y_coords x_axis y_axis sr hop_length fmin fmax "
_ICQT = f"C sr hop_length fmin {_BANK} "
#: The releases whose order was another, because a parameter was later inserted or removed.
OTHER_ORDERS = {
    "0.6": {
        "beat_track": "y sr onset_envelope hop_length start_bpm tightness trim bpm units",
        "chroma": "sr n_fft n_chroma A440 ctroct octwidth norm base_c",
        "chroma_stft": "y sr S norm n_fft hop_length tuning",
        "constant_q": "sr fmin n_bins bins_per_octave tuning window filter_scale pad_fft norm",
        "constant_q_lengths": "sr fmin n_bins bins_per_octave tuning window filter_scale",
        "delta": "data width order axis trim mode",
        "hz_to_octs": "frequencies A440",
        "icqt": _ICQT + "amin",
        "melspectrogram": _FRAMES + "power",
        "octs_to_hz": "octs A440",
        "onset_strength": "y sr S lag max_size detrend center feature aggregate centering",
        "onset_strength_multi": "y sr S lag max_size detrend center feature aggregate channels",
        "poly_features": _FRAMES + "order freq",
        "recurrence_matrix": "data k width metric sym sparse mode bandwidth axis",
        "specshow": _AXES + "bins_per_octave ax",
        "spectral_bandwidth": _FRAMES + "freq centroid norm p",
        "spectral_contrast": _FRAMES + "freq fmin n_bands quantile linear",
        "spectral_flatness": "y S n_fft hop_length amin power",
        "spectral_rolloff": _FRAMES + "freq roll_percent",
    },
    "0.7": {
        "chroma": "sr n_fft n_chroma tuning A440 ctroct octwidth norm base_c dtype",
        "constant_q": "sr fmin n_bins bins_per_octave tuning window filter_scale pad_fft norm dtype",
        "constant_q_lengths": "sr fmin n_bins bins_per_octave tuning window filter_scale",
        "hz_to_octs": "frequencies tuning bins_per_octave A440",
        "icqt": _ICQT + "length amin res_type dtype",
        "octs_to_hz": "octs tuning bins_per_octave A440",
        "onset_strength": "y sr S lag max_size ref detrend center feature aggregate centering",
        "specshow": _AXES + "tuning bins_per_octave ax",
    },
    "0.9": {
        "griffinlim": (
            "S n_iter hop_length win_length n_fft window center dtype length pad_mode momentum init random_state"
        ),
        "istft": "stft_matrix hop_length win_length n_fft window center dtype length",
    },
}

#: Each function's retired keywords: the first release without it, and its successor. None: it had no effect.
KEYWORDS: Dict[str, Dict[str, Tuple[str, Optional[str]]]] = {
    "chroma": {"A440": ("0.8", "tuning")},
    "delta": {"trim": ("0.7", None)},
    "frame": {"y": ("0.7", "x")},
    "get_duration": {"filename": ("1.0", "path")},
    "hz_to_octs": {"A440": ("0.8", "tuning")},
    "icqt": {"amin": ("0.8", None)},
    "interp_harmonics": {"h_range": ("0.9", "harmonics")},
    "octs_to_hz": {"A440": ("0.8", "tuning")},
    "onset_strength": {"centering": ("0.8", None)},
    "phase_vocoder": {"hop_length": ("1.0", None), "n_fft": ("1.0", None)},
    "salience": {"h_range": ("0.9", "harmonics")},
    "to_mono": {"y": ("1.0", "signals")},
    "valid_audio": {"mono": ("0.11", None)},
    "waveshow": {"x_axis": ("1.0", "axis")},
}

_SPECTRAL = "spectral_bandwidth spectral_centroid spectral_contrast spectral_flatness spectral_rolloff "
_CONSTANT_Q = "cqt hybrid_cqt pseudo_cqt vqt griffinlim_cqt "
#: The release that changed a default, the parameter, its value until then, and the functions that have it.
DEFAULTS = [
    ("0.7", "dtype", "float64", "mel chroma"),
    ("0.8", "dtype", "complex64", "stft reassigned_spectrogram"),
    ("0.8", "dtype", "float32", "istft griffinlim icqt griffinlim_cqt"),
    ("0.8", "bins_per_octave", None, "chroma_cens chroma_cqt"),
    ("0.8.1", "hop_length", 512, "mel_to_audio"),
    ("0.9", "pad_mode", "reflect", "stft _spectrogram griffinlim reassigned_spectrogram iirt piptrack pyin yin"),
    ("0.9", "pad_mode", "reflect", _SPECTRAL + _CONSTANT_Q),
    ("0.9", "pad_mode", "reflect", "melspectrogram mel_to_audio chroma_stft poly_features rms"),
    ("0.9", "pad_mode", "reflect", "time_stretch pitch_shift harmonic percussive hpss"),
    ("0.9", "coef", 0.95, "deemphasis"),
    ("0.10", "res_type", "kaiser_best", "load resample pitch_shift iirt"),
    ("0.10", "res_type", "kaiser_fast", "griffinlim_cqt"),
    ("0.10", "res_type", "fft", "icqt"),
]
