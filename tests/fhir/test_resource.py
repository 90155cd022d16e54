import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinreplay.fhir import resource
from clinreplay.fhir.resource import pack, parse, unpack

VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**80), 2**80)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
    max_leaves=12,
)


@pytest.fixture(params=["as installed", "without orjson"], scope="module", autouse=True)
def writer(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "without orjson":
            patch.setattr(resource, "orjson", None)
        yield


def test_numbers_keep_their_spelling():
    text = '{"b":[1.50,1e-07,1E3,1e+16,0.00001,12345678901234567890123,-0.0],"a":"é\\n\\u0001"}'
    assert pack(parse(text)) == pack(unpack(text.encode())) == text.encode()


@given(VALUES)
def test_what_was_read_is_packed_as_the_standard_library_minifies_it(value):
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    assert pack(parse(text)) == text.encode()


def test_half_a_surrogate_pair_is_refused():
    with pytest.raises(ValueError, match="surrogate"):
        parse('{"text": "\\ud800"}')
