"""The GLSL that resolves a scene: sum the layers in linear luminance, then encode and dither, in one pass."""

from typing import Final

DITHER_SIDE: Final = 64

VERTEX: Final = """
#version 120
void main() { gl_Position = gl_Vertex; }
"""

_FRAGMENT: Final = """
#version 120
uniform sampler2D angles, dither;
uniform float angle_count, inverse_gamma;
uniform vec3 frame;  // The background's luminance, and this frame's shift of the dither.
uniform vec2 gaze;
{declarations}
void main() {{
    vec2 along = gl_FragCoord.xy / angle_count;
    vec2 deg = vec2(texture2D(angles, vec2(along.x, 0.5)).r, texture2D(angles, vec2(along.y, 0.5)).g);
    vec3 light = vec3(frame.x);
{sums}
    vec3 code = 255.0 * pow(clamp(light, 1e-12, 1.0), vec3(inverse_gamma));
    float threshold = texture2D(dither, (gl_FragCoord.xy + frame.yz) / {dither_side}.0).r;
    gl_FragColor = vec4(floor(code + threshold) / 255.0, 1.0);
}}
"""

# place: centre and inverse size. strength: amplitude and the spotlight's inverse radius.
_DECLARATION: Final = "uniform sampler2D texture{n}; uniform vec4 place{n}; uniform vec2 strength{n};"
_SUM: Final = """    light += strength{n}.x * (1.0 - smoothstep(0.5, 1.5, distance(deg, gaze) * strength{n}.y))
        * texture2D(texture{n}, 0.5 + (deg - place{n}.xy) * place{n}.zw).rgb;"""


def fragment_source(layers: int) -> str:
    """One program for each number of layers, since a loop over samplers is not portable."""
    return _FRAGMENT.format(
        declarations="\n".join(_DECLARATION.format(n=n) for n in range(layers)),
        sums="\n".join(_SUM.format(n=n) for n in range(layers)),
        dither_side=DITHER_SIDE,
    )
