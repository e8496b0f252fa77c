"""Small measurements for tests."""

import numpy as np

from partonfit.data import Measurement


def toy(name, central, stat, *systematics, **fields):
    """Each systematic is (values, "ADD" or "MULT", type)."""
    central = np.array(central, float, ndmin=1)
    columns = [np.broadcast_to(values, central.shape) for values, _, _ in systematics]
    return Measurement(
        name=name,
        central=central,
        stat=np.broadcast_to(stat, central.shape).astype(float),
        systematics=np.array(columns, float).reshape(-1, len(central)).T,
        source_names=np.array([f"sys{i}" for i in range(len(systematics))], str),
        multiplicative=np.array([s[1] == "MULT" for s in systematics], bool),
        correlation=np.array([s[2] for s in systematics], str),
        **{"kinematics": {}, "index": np.arange(len(central)), "size": len(central)} | fields,
    )


def predict(tables, xf_at):
    """Return [member, point] from the plain tables, with no code of the likelihood."""
    return np.concatenate([table.predict(xf_at) for table in tables], axis=1)
