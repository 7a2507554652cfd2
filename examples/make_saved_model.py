"""Make the example SavedModel with TensorFlow: `python examples/make_saved_model.py [FOLDER]`.

It scores words: a table, filled from an asset, gives each word's row in a variable.
"""

import os
import sys
import tempfile
from pathlib import Path

import tensorflow as tf

_SCORES = {"awful": -2.0, "bad": -1.0, "good": 1.0, "great": 2.0}


def save(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        # TensorFlow names the table after the file's path, which should be the same everywhere.
        os.chdir(scratch)
        vocabulary = Path("words.txt")
        vocabulary.write_text("".join(word + "\n" for word in _SCORES))
        lines = tf.lookup.TextFileInitializer(
            str(vocabulary),
            tf.string,
            tf.lookup.TextFileIndex.WHOLE_LINE,
            tf.int64,
            tf.lookup.TextFileIndex.LINE_NUMBER,
        )
        model = tf.Module()
        model.rows = tf.lookup.StaticHashTable(lines, default_value=len(_SCORES))
        model.scores = tf.Variable([*_SCORES.values(), 0.0])
        score = tf.function(lambda words: {"scores": tf.gather(model.scores, model.rows[words])})
        signature = score.get_concrete_function(tf.TensorSpec([None], tf.string, "words"))
        tf.saved_model.save(model, str(folder), signatures=signature)
    (folder / "fingerprint.pb").unlink()


if __name__ == "__main__":
    save((Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent).absolute() / "word_scores")
