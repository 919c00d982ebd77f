"""The tail of the normal distribution in float32, as gelu and erf need it.

For a from 0 to LIMIT, the mass beyond a is t * P(t - 1/2) * exp(-a^2 / 2) with t = 4 / (4 + a).
P is a least-squares fit to scipy's erfcx, good to 5e-8 relative; highest power first.
"""

LIMIT = 15.0
TAIL = (
    0.0192697357, 0.00976033081, -0.050462119, -0.055884594, 0.0602009684,
    0.241596223, 0.373047186, 0.387137283, 0.303948293, 0.188821283,
)  # fmt: skip
