"""Generated calls and graphs. WEBNN_EXAMPLES says how many a test tries, WEBNN_SEED which."""

import os

from hypothesis import HealthCheck, Phase, given, seed, settings, strategies


def generated(examples):
    """Give a test its `random`. A failure prints the seed that repeats it."""

    def decorate(test):
        configure = settings(
            max_examples=int(os.environ.get("WEBNN_EXAMPLES", examples)),
            deadline=None,
            database=None,
            phases=[Phase.generate],
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        )
        drawn = given(random=strategies.randoms(use_true_random=True))(test)
        return seed(os.environ.get("WEBNN_SEED", "0"))(configure(drawn))

    return decorate
