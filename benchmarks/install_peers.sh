#!/usr/bin/env bash
# Install the packages that fillin is measured against. Needs Debian, root and micromamba.
set -euo pipefail
peers=${FILLIN_PEERS:-$(dirname "$0")/peers}

micromamba create -y -p "$peers/R45" -c conda-forge r-base=4.5 r-mice r-miceadds r-jomo r-softimpute 'r-missforest>=1.6' r-ranger r-jsonlite r-recosystem
micromamba create -y -p "$peers/R43" -c conda-forge r-base=4.3 r-missmda
apt-get update
apt-get install -y --no-install-recommends r-cran-amelia r-bioc-impute libopenblas0-pthread
python3 -m venv "$peers/py"
"$peers/py/bin/pip" install scikit-surprise myfm cmfrec implicit datafiller pandas scikit-learn
