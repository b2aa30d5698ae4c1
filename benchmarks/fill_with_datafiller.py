"""Time datafiller on one table, in the peers' own Python. Arguments: input, output."""

import sys

import pandas as pd
from datafiller import MultivariateImputer
from harness import fastest

holed = pd.read_csv(sys.argv[1])
filled, seconds = fastest(lambda: MultivariateImputer()(holed.to_numpy()), repeats=4, budget=60)
pd.DataFrame(filled, columns=holed.columns).to_csv(sys.argv[2], index=False)
print(seconds)
