"""Attention and rotary embeddings, against ONNX Runtime."""

import numpy as np
import onnx
import pytest

from tests.helpers.onnx_models import check_node, make_model, run_peer
from webnn_py import NotSupportedError, onnx_backend

MULTI_HEAD = "com.microsoft.MultiHeadAttention"
MASKS = [
    None,
    np.int32([2, 3]),
    np.int32([[1, 1, 0], [0, 1, 1]]),
    np.int32([np.tri(3), np.eye(3)]),
]


@pytest.fixture
def normal():
    rng = np.random.default_rng(0)
    return lambda *shape: rng.standard_normal(shape, np.float32)


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("ids", [np.int64([2]), np.int64([[4, 0, 1], [2, 3, 7]])])
@pytest.mark.parametrize(
    ("shape", "pairs", "attributes"),
    [
        ((2, 3, 16), 4, {}),
        ((2, 4, 3, 8), 4, {}),
        ((2, 3, 16), 2, {"num_heads": 2, "rotary_embedding_dim": 4}),
    ],
)
def test_rotary_embedding(normal, shape, pairs, attributes, ids, interleaved):
    arrays = normal(*shape), ids, normal(8, pairs), normal(8, pairs)
    check_node("com.microsoft.RotaryEmbedding", *arrays, interleaved=interleaved, **attributes)


@pytest.mark.parametrize("mask", MASKS)
def test_multi_head_attention(normal, mask):
    arrays = normal(2, 3, 8), normal(2, 3, 8), normal(2, 3, 12), normal(28), mask
    check_node(MULTI_HEAD, *arrays, normal(1, 2, 3, 3), num_heads=2, scale=0.3)


@pytest.mark.parametrize(("length", "past"), [(3, 0), (3, 2), (1, 4)])
def test_multi_head_attention_with_a_cache(normal, length, past):
    arrays = *normal(3, 2, length, 8), None, None, None, *normal(2, 2, 2, past, 4)
    check_node(MULTI_HEAD, *arrays, outputs=3, num_heads=2, unidirectional=1)


def test_cross_attention_with_split_heads(normal):
    check_node(MULTI_HEAD, normal(2, 3, 8), *normal(2, 2, 2, 5, 4), normal(24), num_heads=2)


def test_packed_multi_head_attention_equals_the_unpacked(normal):
    def with_model(inputs):
        node = onnx.helper.make_node(
            "MultiHeadAttention", list(inputs), ["y"], domain="com.microsoft", num_heads=2
        )
        return make_model([node], inputs, ["y"]), inputs

    packed = normal(2, 5, 2, 3, 4)
    q, k, v = (packed[:, :, :, index].reshape(2, 5, 8) for index in range(3))
    expected = run_peer(*with_model({"q": q, "k": k, "v": v}))
    for inputs in ({"qkv": packed}, {"q": q, "kv": packed[:, :, :, 1:]}):
        np.testing.assert_allclose(onnx_backend.run_model(*with_model(inputs)), expected, atol=1e-5)


@pytest.mark.parametrize("mask", [*MASKS, np.int32([3, 2, 1, 0])])
def test_attention(normal, mask):
    arrays = normal(2, 3, 5), normal(5, 28), normal(28), mask, None, normal(2, 2, 3, 3)
    check_node("com.microsoft.Attention", *arrays, num_heads=2, qkv_hidden_sizes=[8, 8, 12])


def test_attention_with_a_cache(normal):
    arrays = normal(2, 3, 5), normal(5, 24), normal(24), None, normal(2, 2, 2, 4, 4)
    check_node("com.microsoft.Attention", *arrays, outputs=2, num_heads=2, unidirectional=1)


def check_grouped(normal, length, past, totals, *extra, packed=False, **attributes):
    batch = len(totals)
    new = normal(batch, length, 128), *normal(2, batch, length, 64)
    check_node(
        "com.microsoft.GroupQueryAttention",
        *((np.concatenate(new, axis=2), None, None) if packed else new),
        *((None, None) if past is None else normal(2, batch, 2, past, 32)),
        np.int32(totals) - 1,
        np.int32(max(totals)),
        *extra,
        outputs=3,
        num_heads=4,
        kv_num_heads=2,
        **attributes,
    )


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"packed": True, "do_rotary": 1},
        {"do_rotary": 1, "rotary_interleaved": 1},
        {"local_window_size": 2},
        {"softcap": 1.5, "scale": 0.4},
        {"smooth_softmax": 1},
    ],
)
@pytest.mark.parametrize(
    ("length", "past", "totals"),
    [(4, None, [4]), (4, 0, [4, 4]), (1, 5, [6, 3]), (3, 2, [5]), (1, 8, [4, 6]), (3, 8, [3])],
)
def test_group_query_attention(normal, length, past, totals, attributes):
    caches = normal(2, 9, 8) if "do_rotary" in attributes else ()
    check_grouped(normal, length, past, totals, *caches, **attributes)


def test_group_query_attention_on_a_padded_prompt(normal):
    check_grouped(normal, 4, 0, [4, 2])


@pytest.mark.parametrize(("past", "ids"), [(0, [[2, 7, 4]]), (2, [[2, 7, 4]])])
def test_group_query_attention_with_ids_bias_and_sinks(normal, past, ids):
    extra = *normal(2, 9, 16), np.int64(ids), normal(1, 4, 3, past + 3), normal(4)
    check_grouped(normal, 3, past, [past + 3], *extra, do_rotary=1, softcap=2.0)


def test_a_quantized_cache_is_refused(normal):
    with pytest.raises(NotSupportedError, match="k_quant_type"):
        check_grouped(normal, 1, 2, [3], k_quant_type="PER_TENSOR")
