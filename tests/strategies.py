"""Generated layers and shapes."""

from hypothesis import strategies as st

from slopewise import nn

# Smooth, since rounding could put a ReLU's input on the other side of its kink in float64.
smooth = st.sampled_from(
    [nn.Tanh(), nn.Sigmoid(), nn.GELU(), nn.SiLU(), nn.Mish(), nn.Softplus(), nn.Gaussian(), nn.Identity()]
)
widths = st.sampled_from([1, 2, 3, 7, 8, 15, 16, 17, 31, 32, 33, 48, 65, 100, 128, 257])
sides = st.tuples(st.integers(1, 5), st.integers(1, 5))
strides = st.tuples(st.integers(1, 3), st.integers(1, 3))


@st.composite
def image_layers(draw):
    padding = draw(st.sampled_from([0, 1, (2, 0), 3, "same"]))
    convolution = nn.Conv2d(
        draw(widths.filter(lambda n: n < 200)), draw(sides), draw(strides), padding, draw(st.booleans())
    )
    pool = draw(st.sampled_from([nn.MaxPool, nn.AvgPool]))(
        draw(sides), draw(strides), draw(st.sampled_from([0, "same"]))
    )
    branch = nn.Concatenate(nn.BatchNorm(epsilon=0.1), nn.Tanh(), nn.Conv2d(draw(st.integers(1, 20)), 3, padding=1))
    extra = draw(st.sampled_from([[], [pool], [nn.BatchNorm(epsilon=0.1)], [branch], [nn.Dropout(0.2)]]))
    return nn.Sequential(convolution, *extra, nn.Tanh())
