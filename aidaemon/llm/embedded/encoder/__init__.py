"""A small multilingual BERT that turns text into vectors.

Four fifths of it are its table of tokens, which stays on disk (`tokens`). Only its twelve layers
are held in memory, as 8-bit integers (`layers`). `weights` makes both files, `child` runs them,
and `process` is the daemon's side.
"""

# Cached vectors are filed under this name, so it changes whenever they would.
NAME = "paraphrase-multilingual-MiniLM-L12-v2"
TOKENS_FILE = f"{NAME}-tokens.db"
LAYERS_FILE = f"{NAME}-int8.onnx"

# The length that it was trained on.
MAX_TOKENS = 128
HEADS = 12
EPSILON = 1e-12
