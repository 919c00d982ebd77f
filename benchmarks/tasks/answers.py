"""What each task reads from a model's outputs, in numpy alone.

Each function takes the outputs and the inputs of all sets, joined along the batch. It gives a list
of phrases, which are lists of answers: the words of a transcript, or else one answer alone.
"""

import numpy as np

from examples.judge_transcripts import edit_distance


def count_changed(actual, expected):
    return sum(edit_distance(*pair) for pair in zip(actual, expected, strict=True))


def classes(outputs, inputs):
    return outputs["logits"].argmax(-1)[:, None].tolist()


def token_classes(outputs, inputs):
    """A tag or a next token for each token that is not padding."""
    return classes({"logits": outputs["logits"][inputs["attention_mask"] == 1]}, inputs)


def spans(outputs, inputs):
    """The best first and last token, in that order, and not in the padding."""
    scores = outputs["start_logits"][:, :, None] + outputs["end_logits"][:, None, :]
    is_real = inputs["attention_mask"] == 1
    scores = np.where(np.triu(is_real[:, :, None] & is_real[:, None, :]), scores, -np.inf)
    return [[divmod(int(table.argmax()), len(table))] for table in scores]


def nearest_sentences(outputs, inputs):
    is_real = inputs["attention_mask"][..., None] == 1
    return _nearest(outputs["last_hidden_state"].sum(1, where=is_real))


def nearest_pictures(outputs, inputs):
    return _nearest(outputs["last_hidden_state"][:, 0])


def _nearest(embeddings):
    directions = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    cosines = directions @ directions.T
    np.fill_diagonal(cosines, -np.inf)
    return cosines.argmax(1)[:, None].tolist()
