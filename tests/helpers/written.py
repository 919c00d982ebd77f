"""Operators as exporters write them out."""


def number(builder, value, like):
    return builder.constant(value, data_type=like.data_type)


def written_gelu(b, x, root=2**0.5):
    gate = b.add(b.erf(b.div(x, number(b, root, x))), number(b, 1, x))
    return b.mul(b.mul(x, gate), number(b, 0.5, x))


def written_layer_norm(b, x, axis=1, epsilon=0.25):
    centred = b.sub(x, b.reduce_mean(x, axes=[axis], keep_dimensions=True))
    variance = b.reduce_mean(b.pow(centred, number(b, 2, x)), axes=[axis], keep_dimensions=True)
    return b.div(centred, b.sqrt(b.add(variance, number(b, epsilon, x))))
