import subprocess
import sys

SCRIPT = """
import numpy as np, pandas as pd, fillin
from fillin.methods.registry import CLASS_NAMES
from fillin.numerics.kernels import Kernel
import sys

def kernels():
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("fillin.")]
    found = {it for module in modules for it in vars(module).values() if isinstance(it, Kernel)}
    return {it for it in found if it.allocates is not None}

def loaded():
    return {(it.py_func.__module__, it.__name__): len(it.dispatchers) for it in kernels()}

fillin.warm_up()
warm = loaded()
print("never run:", [name for name, count in warm.items() if not count])
rng = np.random.default_rng(1)
frame = pd.DataFrame(rng.random((900, 3), np.float32)).assign(label=rng.choice(list("abcd"), 900))
for data in (frame, frame.iloc[:, :3].to_numpy(), frame.iloc[:, :1]):
    for name in CLASS_NAMES:
        fillin.impute(fillin.ampute(data, 0.3), name)
fillin.Recommender().fit(fillin.datasets.ratings(500, 400)).recommend(n=3)
print("compiled later:", [name for name, count in loaded().items() if count != warm.get(name, 0)])
"""


def test_nothing_is_left_to_compile_after_warming_up():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    expected = ["never run: []", "compiled later: []"]
    assert done.stdout.splitlines() == expected, done.stderr
