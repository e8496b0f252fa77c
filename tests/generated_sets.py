"""LHAPDF sets in the many forms that other programs write, made without our own writer."""

import numpy as np

PIDS = (22, -5, -4, -3, -2, -1, 21, 1, 2, 3, 4, 5)
X = np.concatenate([np.geomspace(1e-6, 0.1, 11), np.linspace(0.25, 1, 6)])
SUBGRIDS = ([1.5, 2.2, 3.2, 4.75], [4.75, 10, 30, 100, 1e3, 1e4])
ENTRIES = {
    **{"SetDesc": "made up", "Format": "lhagrid1", "DataVersion": 1, "Particle": 2212},
    **{"MZ": 91.1876, "MCharm": 1.4, "MBottom": 4.75, "MTop": 172.5, "ErrorType": "symmhessian"},
}


def table(q, at_mz=0.118):
    """Return the entries of a table of αs."""
    values = at_mz / (1 + 1.3 * at_mz * np.log(np.array(q) / 91.1876))
    return {"AlphaS_MZ": at_mz, "AlphaS_Qs": list(map(float, q)), "AlphaS_Vals": values.tolist()}


def lines(entries):
    return [f"{key}: {value}" for key, value in entries.items() if value is not None]


def xf(member, x, q, pid):
    """A smooth shape that differs between members and flavours, and is negative in places."""
    shape = x ** (-0.1 - 0.01 * pid) * (1.001 - x) ** 3 * (1 + np.log(q)) ** (0.5 - x)
    return shape * (1 + 0.05 * np.sin(3 * member + pid)) - 0.2 * (pid == -3)


def member_lines(number, x=X, subgrids=SUBGRIDS, pids=PIDS, header=(), form="{:.8e}", gap=" "):
    def line(values):
        return gap.join(map(form.format, values))

    text = [*lines({"PdfType": "error", "Format": "lhagrid1", **dict(header)}), "---"]
    for q in subgrids:
        text += [" ".join(map(repr, map(float, axis))) for axis in (x, q)]
        text.append(" ".join(map(str, pids)))
        text += [line(xf(number, a, b, pid) for pid in pids) for a in x for b in q]
        text.append("---")
    return text


def write(folder, members, newline="\n", **entries):
    """Write a set from each member's lines, or from their number."""
    members = list(map(member_lines, range(members))) if isinstance(members, int) else members
    stated = {"NumMembers": len(members), "Flavors": list(PIDS), "AlphaS_Type": "ipol"}
    stated |= {"XMin": 1e-6, "XMax": 1, "QMin": 1.5, "QMax": 1e4}
    info = ENTRIES | stated | table(np.concatenate(SUBGRIDS)) | entries
    files = {f"_{number:04d}.dat": text for number, text in enumerate(members)}
    folder.mkdir()
    for suffix, text in (files | {".info": lines(info)}).items():
        (folder / f"{folder.name}{suffix}").write_bytes((newline.join(text) + newline).encode())
    return folder
