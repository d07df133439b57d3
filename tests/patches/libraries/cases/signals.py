"""SciPy's moved names, and PyYAML."""

import numpy as np

from tests.patches.libraries.oracle import case


@case("scipy-names", "scipy 1.5")
def windows():
    import scipy.signal
    from scipy.signal import kaiser

    return kaiser(63, 9.0), scipy.signal.hann(8, sym=False), scipy.signal.hanning(5), scipy.signal.gaussian(7, 2)


@case("scipy-names", "scipy 1.5")
def numerics():
    import scipy.integrate
    import scipy.linalg

    table = np.array([[1.0, 2.0], [3.0, 5.0]])
    return [
        [scipy.hanning(5), scipy.sqrt(np.array([-4.0])), scipy.zeros(2), scipy.pi],
        [scipy.integrate.trapz(table), scipy.integrate.cumtrapz([1, 2, 4]), scipy.integrate.simps([1, 2, 5])],
        [scipy.linalg.pinv2(table), scipy.linalg.triu(table), scipy.linalg.kron(table, table)],
    ]


def _logsumexp():
    from scipy.special import logsumexp

    return logsumexp([1.0, 2.0])


@case("scipy-names", "scipy 1.5", reference=_logsumexp)
def logsumexp():
    from scipy.misc import logsumexp

    return logsumexp([1.0, 2.0])


@case("scipy-filters", "scipy 1.5")
def filter_design():
    from scipy.signal import firwin, remez

    return firwin(31, 70, pass_zero=False, nyq=8000), remez(9, [0, 1000, 2000, 4000], [1, 0], Hz=8000)


@case("yaml-loader", "yaml 5.4")
def configuration():
    import yaml

    config = yaml.load("rate: 22050\nsizes: !!python/tuple [8, 2]")
    try:
        yaml.load("!!python/object/apply:os.getcwd []")
    except yaml.YAMLError:
        return config["rate"], repr(config["sizes"]), list(yaml.load_all("1\n---\n2"))
